//! The console's choice of a period: a preset such as the last 7 days, or two dates.

use jiff::civil::Date;

use crate::api::common::ledger_query::LedgerQuery;
use crate::api::common::services::Services;
use crate::model::{Period, Range, Refusal};

/// The parameters that choose a period, and those that no longer apply when it changes.
const REPLACED: [&str; 6] = ["range", "from", "to", "until", "before", "done"];

pub(super) struct Chosen {
    pub period: Period,
    /// Whether the address names a period. If not, `period` is the page's default.
    pub is_given: bool,
    pub title: String,
    pub range: Range,
    /// The presets, as (query string, label, whether it is the chosen one).
    pub presets: Vec<(String, String, bool)>,
    /// The page's other parameters, which a change of period keeps.
    pub kept: Vec<(String, String)>,
}

impl Chosen {
    pub fn read(services: &Services, query: &LedgerQuery, default: &str) -> Result<Self, Refusal> {
        let today = services.site.seller.timezone.to_datetime(services.clock.now()).date();
        let month = |day: Date| (day.strftime("%Y-%m").to_string(), day.strftime("%B").to_string());
        let recent = [("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days")];
        let months = [today, today.first_of_month().yesterday().unwrap_or(today)].map(month);
        let presets: Vec<_> =
            recent.map(|(name, label)| (name.into(), label.into())).into_iter().chain(months).collect();

        let is_recent = query.range.to.is_empty() && recent.iter().any(|(name, _)| *name == query.range.from);
        let has_dates = query.range.pairs().next().is_some() && !is_recent;
        let preset = Some(if is_recent { &query.range.from } else { query.extra("range") });
        let preset = preset.filter(|name| !name.is_empty());
        let name = if has_dates { "" } else { preset.unwrap_or(default) };
        let range = match has_dates {
            true => query.range.clone(),
            false => Range::new(name, if name.contains('-') { name } else { "" }),
        };
        let title =
            match (presets.iter().find(|(known, _)| known == name), range.from.as_str(), range.to.as_str()) {
                (Some((_, label)), _, "") => format!("The last {label}"),
                (Some((_, label)), ..) => label.clone(),
                (None, from, "") => format!("Since {from}"),
                (None, "", to) => format!("Up to {to}"),
                (None, from, to) if from == to => from.into(),
                (None, from, to) => format!("{from} to {to}"),
            };
        let rest = query.without(&REPLACED);
        let link = |(known, label): (String, String)| {
            (format!("range={known}{}{rest}", if rest.is_empty() { "" } else { "&" }), label, known == name)
        };
        Ok(Self {
            period: services.period(&range)?,
            is_given: has_dates || preset.is_some(),
            presets: presets.into_iter().map(link).collect(),
            kept: query.pairs(&REPLACED),
            title,
            range,
        })
    }

    /// Returns the period as query parameters.
    pub fn query(&self) -> String {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(self.range.pairs()).finish()
    }

    /// Returns an end of the period for a date field, which can show nothing but a day.
    pub fn day<'a>(&self, end: &'a str) -> &'a str {
        if end.len() == 10 && end.parse::<Date>().is_ok() { end } else { "" }
    }
}
