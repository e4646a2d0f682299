"""The PyTorch toolkit for contest entries.

Import from the modules: `attack` and `parts` (the sign-gradient loop), `transforms` (defenses),
`poisoning`, `models` and `fastpath`, and `entry`, `poisoning_entry`, `files` and `settings` (the
contest's protocol). Nothing is imported here, so that an entry which needs no model does not wait
for PyTorch.
"""
