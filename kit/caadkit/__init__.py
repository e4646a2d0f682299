"""The PyTorch toolkit for contest entries.

Import from the modules: `attack` and `parts` (the sign-gradient loop), `transforms` (defenses),
`models` and `fastpath`, and `entry`, `files` and `settings` (the contest's protocol). Nothing is
imported here, so that an entry which needs no model does not wait for PyTorch.
"""
