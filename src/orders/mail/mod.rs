//! Email, over SMTP. `store/emails.rs` decides who is mailed, and `wording.rs` what they read.

mod mailer;
mod wording;

pub(crate) use mailer::Mailer;
