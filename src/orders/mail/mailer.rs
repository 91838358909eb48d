//! Sending email over SMTP.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use url::Url;

use super::wording::Wording;
use crate::config::{self, Config, Secret};
use crate::locale::{Languages, Legal};
use crate::model::id::WebhookId;
use crate::model::{Email, Seller};
use crate::util::base_url::is_loopback;

/// The time limit for sending one email, from connecting to the server's last reply.
const TIME_LIMIT: Duration = Duration::from_secs(25);

pub(crate) struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    reply_to: Option<Mailbox>,
    notify: Option<Mailbox>,
    seller: Arc<Seller>,
    languages: Languages,
    legal: Legal,
}

impl Mailer {
    pub fn new(
        config: &Config,
        settings: &config::Mail,
        smtp_url: &Secret,
        seller: Arc<Seller>,
    ) -> anyhow::Result<Self> {
        // The URL holds a password, so no message repeats it.
        let unusable = || {
            anyhow!(
                "SMTP_URL must look like smtps://user:password@host, or smtp://user:password@host:587?tls=required"
            )
        };
        let url = Url::parse(&smtp_url.0).map_err(|_| unusable())?;
        let transport =
            AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| unusable())?;
        let is_encrypted = url.scheme() == "smtps"
            || url.query_pairs().any(|pair| pair == ("tls".into(), "required".into()));
        ensure!(
            is_encrypted || url.password().is_none() || is_loopback(&url),
            "SMTP_URL could send its password unencrypted; use smtps://, or add ?tls=required"
        );
        let name = settings.from.0.name.clone().or(Some(seller.name.clone()));
        Ok(Self {
            transport: transport.build(),
            from: with_ascii_domain(Mailbox::new(name, settings.from.0.email.clone())),
            reply_to: config.merchant.email.clone().map(|email| with_ascii_domain(email.0)),
            notify: settings.notify.clone().map(|notify| notify.0),
            languages: Languages::load(config)?,
            legal: Legal::new(config),
            seller,
        })
    }

    /// Returns the domain of the From address, for which receiving servers check SPF and DKIM.
    pub fn sender_domain(&self) -> &str {
        self.from.email.domain()
    }

    /// Tests the connection and login to the mail server, without sending an email.
    pub async fn greet(&self) -> anyhow::Result<()> {
        let greeted = tokio::time::timeout(TIME_LIMIT, self.transport.test_connection()).await;
        let is_open = greeted.context("the mail server did not answer in time")?;
        ensure!(
            is_open.map_err(|error| anyhow!("the mail server cannot be used: {error}"))?,
            "the mail server hung up"
        );
        Ok(())
    }

    /// Renders and sends an email. `id` becomes the Message-ID, which lets a mailbox recognize a duplicate.
    pub async fn send(&self, id: &WebhookId, email: &Email) -> anyhow::Result<()> {
        let Some(to) = self.recipient(email) else {
            tracing::warn!(mail = %id, "an email is dropped, since it has no usable address");
            return Ok(());
        };
        let cart = email.to_buyer_of().and_then(|order| order.session.as_ref()).map(|session| &session.cart);
        // Staff are written to in English, like the console.
        let words = self.languages.choose(cart.map_or(Some("en"), |cart| cart.language()));
        let wording = Wording::of(email, &self.seller, &self.legal, &words);
        let reply_to = self.reply_to.iter().filter(|_| cart.is_some()).cloned();
        let message = reply_to
            .fold(Message::builder(), |message, mailbox| message.reply_to(mailbox))
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .from(self.from.clone())
            .to(with_ascii_domain(to))
            .subject(&wording.subject)
            .raw_header(HeaderValue::new(
                HeaderName::new_from_ascii_str("Auto-Submitted"),
                "auto-generated".into(),
            ))
            .multipart(MultiPart::alternative_plain_html(wording.text()?, wording.html()?))?;
        let sent = tokio::time::timeout(TIME_LIMIT, self.transport.send(message)).await;
        // The server's error text can include the buyer's address, which must stay out of the log.
        sent.context("the mail server did not answer in time")?.map(drop).map_err(|error| {
            match error.status() {
                Some(code) => anyhow!("the mail server answered {code}"),
                None => error.into(),
            }
        })
    }

    /// Returns an email's recipient: the buyer, or else the merchant's `notify` address. The buyer's name is left out,
    /// so that their address is the only buyer input in a header.
    fn recipient(&self, email: &Email) -> Option<Mailbox> {
        let Some(order) = email.to_buyer_of() else { return self.notify.clone() };
        Some(Mailbox::new(None, order.session.as_ref()?.cart.email()?.trim().parse().ok()?))
    }
}

/// Converts a mailbox's domain, such as bücher.example, to the ASCII form that every mail server accepts.
fn with_ascii_domain(mailbox: Mailbox) -> Mailbox {
    let ascii = url::Host::parse(mailbox.email.domain()).ok().filter(|_| !mailbox.email.domain().is_ascii());
    let email = ascii.and_then(|domain| Address::new(mailbox.email.user(), domain.to_string()).ok());
    Mailbox::new(mailbox.name, email.unwrap_or(mailbox.email))
}
