//! Sending email over SMTP. `orders/emails.rs` decides who is emailed, and `wording.rs` writes the content.

mod mailer;
mod wording;

pub(crate) use mailer::Mailer;
