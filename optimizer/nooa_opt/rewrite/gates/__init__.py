"""The free checks that a proposal passes before any rollout is paid for."""
