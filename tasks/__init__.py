"""One subpackage per step or job: pure logic, and a thin luigi task in its task.py."""
