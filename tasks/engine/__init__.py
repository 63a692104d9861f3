"""What all steps share: the workspace, the store, the build folder, and the base of every task."""
