//! Installing and removing the background service.
