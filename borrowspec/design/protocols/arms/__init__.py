"""The design of several arms whose likelihood two arms could sum or integrate over."""
