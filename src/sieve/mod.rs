//! The row sieve, and the plain reference.
