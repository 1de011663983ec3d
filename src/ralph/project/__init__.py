"""What a project's tools and dependencies are, and how a workspace gets them."""

from ralph.project.dependencies import Dependencies, discard_changed_output, provide_dependencies
from ralph.project.gate_detection import (
    detect_coverage,
    detect_error_count,
    detect_gates,
    uses_prettier,
)
from ralph.project.installs import describe, detect_setup
from ralph.project.manifests import is_cache
from ralph.project.service_detection import detect_services
from ralph.project.subprojects import folder_for

__all__ = [
    "Dependencies",
    "describe",
    "detect_coverage",
    "detect_error_count",
    "detect_gates",
    "detect_services",
    "detect_setup",
    "discard_changed_output",
    "folder_for",
    "is_cache",
    "provide_dependencies",
    "uses_prettier",
]
