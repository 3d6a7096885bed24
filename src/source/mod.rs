//! Where units come from and results go.
