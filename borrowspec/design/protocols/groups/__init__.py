"""The design of a trial whose groups borrow from one another."""
