//! The native client's part of [`crate::fuzzing`].

use super::notes::{TaskNote, from_note};
use super::{MAX_DELAY, MasterUrl, attach, reply, upload};

pub(crate) fn read(text: &str) {
    if let Ok(answer) = reply::read(text, true) {
        assert!(answer.reply.delay <= MAX_DELAY);
        for offer in answer.reply.offers {
            from_note::<TaskNote>(&offer.task.note).unwrap();
        }
    }
    upload::read_reply(text).ok();
    let master: MasterUrl = "http://localhost/project".parse().unwrap();
    attach::read_master_page(text, &master.0);
    attach::read_config(text);
    attach::read_key(text, "authenticator").ok();
}
