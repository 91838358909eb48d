//! Converts product titles and descriptions from HTML to plain text.

use std::borrow::Cow;

use html5gum::{DefaultEmitter, Token, Tokenizer};

const BLOCKS: [&str; 17] = [
    "blockquote",
    "br",
    "dd",
    "div",
    "dt",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "li",
    "p",
    "pre",
    "section",
    "tr",
];
const UNSEEN: [&str; 5] = ["iframe", "noscript", "script", "style", "title"];

/// Converts HTML to plain text. A `<` is kept unless the text has a closing tag or a common tag such as `<br>`, so
/// `S<M` and `Mug <large>` are unchanged.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(['<', '&']) {
        return text.into();
    }
    let lower = text.to_ascii_lowercase();
    if !["</", "<br", "<p>", "<p ", "<li>", "<img ", "/>"].iter().any(|mark| lower.contains(mark)) {
        return visible(&text.replace('<', "&lt;"), |text| text.into()).into();
    }
    let text = visible(text, |text| text.replace('\n', " "));
    text.lines().map(one_line).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").into()
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn visible(html: &str, spaced: fn(&str) -> String) -> String {
    let mut emitter = DefaultEmitter::default();
    let mut text = String::new();
    let mut is_unseen = false;
    emitter.naively_switch_states(true);
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let (name, opens) = match token {
            Token::StartTag(tag) => (tag.name, !tag.self_closing),
            Token::EndTag(tag) => (tag.name, false),
            Token::String(run) if !is_unseen => {
                text += &spaced(&String::from_utf8_lossy(&run));
                continue;
            }
            _ => continue,
        };
        let name = String::from_utf8_lossy(&name);
        is_unseen = opens && UNSEEN.contains(&&*name);
        match &*name {
            "td" | "th" => text.push(' '),
            name if BLOCKS.contains(&name) => text.push('\n'),
            _ => {}
        }
    }
    text
}
