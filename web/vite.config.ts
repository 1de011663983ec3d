import { defineConfig } from "vite";

// The bundle is committed, so its names carry no hashes: a change is then a change of content.
export default defineConfig({
  build: {
    outDir: "../src/ralph/app/static",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 700,
    rolldownOptions: {
      output: {
        entryFileNames: "app.js",
        // What the editor and the merge view share would be named after any one of its modules.
        chunkFileNames: ({ isDynamicEntry }) => (isDynamicEntry ? "[name].js" : "editorCore.js"),
        assetFileNames: "app[extname]",
      },
    },
  },
});
