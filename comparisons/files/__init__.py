"""Reading the tables people bring, and writing results safely."""
