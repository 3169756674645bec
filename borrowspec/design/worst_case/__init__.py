"""The largest type I error over the control's true value."""
