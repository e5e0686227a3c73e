"""The optimizer's side of the sandbox: what workers are granted, where they run, and how they are watched."""
