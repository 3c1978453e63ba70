"""What must hold before a run's tables or a merge reach a branch."""
