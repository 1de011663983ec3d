"""What only the app needs: an overview of all loops, and each loop's files, iterations and log."""
