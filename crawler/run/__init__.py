"""One pass over what is due: what to fetch next, and what each answer means."""
