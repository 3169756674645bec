# Invented data at the second look. They state their sizes: one more patient than planned had reached week 8.
look: 2
treatment: {events: 27, n: 41}
control: {events: 5, n: 20}
