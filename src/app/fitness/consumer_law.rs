//! Checks that a shop which sells in the EU has the settings that its consumer law calls for. They are only warnings,
//! since the merchant knows best which rules apply.

use crate::config::{Config, NoticeKind};
use crate::locale::Languages;
use crate::model::diagnosis::{Check, Finding};

pub(super) fn examine(config: &Config) -> Vec<Finding> {
    if !config.sells_in_the_eu() || config.hands_over() {
        return Vec::new();
    }
    let merchant = &config.merchant;
    let email = merchant.email.as_ref().map(|mailbox| mailbox.0.email.to_string());
    let details = [
        ("legal_name", &merchant.legal_name),
        ("address", &merchant.address),
        ("email", &email),
        ("phone", &merchant.phone),
        ("vat_id", &merchant.vat_id),
    ];
    let is_own = |value: &String| {
        !include_str!("../../../config/shop-merchant.toml").contains(&format!("\"{value}\""))
    };
    let unset = details.iter().filter(|(_, value)| !value.iter().any(is_own));
    let unset: Vec<_> = unset.map(|(key, _)| *key).collect();
    let gaps = [
        (
            !unset.is_empty(),
            "buyers are not told in full who sells to them",
            format!("under [merchant], set {} to your own", unset.join(", ")),
        ),
        (
            merchant.withdrawal_days.is_none_or(|days| days.get() < 14),
            "buyers in the EU cannot withdraw online for 14 days",
            "under [merchant], set withdrawal_days = 14".into(),
        ),
        (
            config.links.iter().all(|link| link.kind != "withdrawal_policy"),
            "buyers are shown no withdrawal instructions or model form",
            "add [[links]] with type = \"withdrawal_policy\" and its url".into(),
        ),
        (
            merchant.language.0.language.as_str() == "de"
                && config.links.iter().all(|link| link.kind != "legal_notice"),
            "buyers are shown no Impressum",
            "add [[links]] with type = \"legal_notice\" and its url".into(),
        ),
        (
            config.mail.is_none(),
            "no email would confirm an order or acknowledge a withdrawal",
            "add [mail] and set SMTP_URL, unless your own system sends both".into(),
        ),
        (
            config.notices.iter().all(|notice| notice.kind != Some(NoticeKind::LegalGuarantee)),
            "buyers are not shown the EU's notice on the legal guarantee",
            "add [[notices]] with type = \"legal_guarantee\", its text and its image".into(),
        ),
    ];
    let found = gaps.into_iter().filter(|(is_missing, ..)| *is_missing);
    let found = found.map(|(_, what, remedy)| Check::Law.warning(what, remedy)).collect();
    Check::Law.or_ok(found, "the settings for selling in the EU are there. That is no legal review")
}

/// Checks the merchant's own message files.
pub(super) fn languages(config: &Config) -> Vec<Finding> {
    let gap = |(language, count)| {
        Check::Settings.warning(
            format!("buyers who read {language} would see {count} message(s) in another language"),
            "`counterfoil messages` prints them all",
        )
    };
    match Languages::load(config) {
        Ok(languages) => languages.gaps().map(gap).collect(),
        Err(error) => vec![Check::Settings.fault(error, "correct that")],
    }
}
