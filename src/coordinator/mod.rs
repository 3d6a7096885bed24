//! The coordinator: its server, its ledger, its wire types and its client.
