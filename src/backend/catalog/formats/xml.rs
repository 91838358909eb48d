//! Parses Google Merchant Center's RSS and Atom feeds. Each item becomes a row, and its elements become the cells.

use anyhow::{Context as _, bail, ensure};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::table::{NamedRows, Table};

const MAX_DEPTH: usize = 16;

/// A direct child element of a feed item. The values of nested elements are joined by colons, as in a tab-separated
/// feed.
struct Element {
    name: String,
    is_prefixed: bool,
    value: String,
}

pub(super) fn table(text: &str) -> anyhow::Result<Table<'static>> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut rows = NamedRows::default();
    let mut count = 0;
    let mut depth = 0;
    // The depth of the currently open item, and the elements read from it so far.
    let mut item = None;
    let mut elements = Vec::<Element>::new();
    loop {
        let event = reader.read_event().with_context(|| {
            let before = text.as_bytes().iter().take(reader.error_position() as usize);
            format!("line {} is not well-formed XML", 1 + before.filter(|byte| **byte == b'\n').count())
        })?;
        let open =
            elements.last_mut().filter(|_| item.is_some_and(|item| depth > item)).map(|open| &mut open.value);
        match (event, open) {
            (Event::DocType(_), _) => bail!(
                "it has a DOCTYPE, so it is a web page or may declare entities; give a plain RSS or Atom feed"
            ),
            (Event::Start(tag), open) => {
                depth += 1;
                ensure!(depth <= MAX_DEPTH, "its elements are nested deeper than the limit of {MAX_DEPTH}");
                match open {
                    Some(value) if value.trim_end().is_empty() => value.clear(),
                    Some(value) => value.replace_range(value.trim_end().len().., ":"),
                    None if item.is_some() => elements.push(element(&tag)?),
                    None if matches!(tag.local_name().as_ref(), "item" | "entry") => item = Some(depth),
                    None => {}
                }
            }
            (Event::End(_), _) => {
                if item.take_if(|item| *item == depth).is_some() {
                    count += 1;
                    put_item(&mut rows, std::mem::take(&mut elements))?;
                    rows.end_row(count, None)?;
                }
                depth -= 1;
            }
            (Event::Text(text), Some(value)) if value.ends_with(':') => {
                value.push_str(text.trim_start_matches(['\n', '\t']))
            }
            (Event::Text(text), Some(value)) => value.push_str(&text),
            (Event::CData(text), Some(value)) => value.push_str(&text),
            (Event::GeneralRef(name), Some(value)) => match name.resolve_char_ref() {
                Ok(Some(c)) => value.push(c),
                // Leave an HTML entity such as `&nbsp;` for the HTML conversion to decode.
                _ => value.push_str(resolve_predefined_entity(&name).unwrap_or(&format!("&{};", &*name))),
            },
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    ensure!(depth == 0, "it ends before its elements are closed, so it has been cut short");
    ensure!(count > 0, "it is XML, and has no RSS item or Atom entry");
    Ok(rows.into_table("item"))
}

fn element(tag: &BytesStart) -> anyhow::Result<Element> {
    let name = tag.local_name().as_ref().to_owned();
    let is_prefixed = tag.name().prefix().is_some();
    let attribute = |name: &str| -> anyhow::Result<Option<String>> {
        let value = tag.try_get_attribute(name)?.map(|found| found.normalized_value(XmlVersion::Implicit1_0));
        Ok(value.transpose()?.map(Into::into))
    };
    // Atom puts a link's URL in the `href` attribute.
    let is_link = name == "link" && attribute("rel")?.is_none_or(|relation| relation == "alternate");
    let value = if is_link { attribute("href")?.unwrap_or_default() } else { String::new() };
    Ok(Element { name, is_prefixed, value })
}

/// Adds a feed item's elements to the current row. A prefixed Google element, such as `g:id`, overrides the RSS or Atom
/// element of the same name.
fn put_item(rows: &mut NamedRows, elements: Vec<Element>) -> anyhow::Result<()> {
    let (googles, plain): (Vec<_>, Vec<_>) =
        elements.into_iter().filter(|each| !each.value.trim().is_empty()).partition(|each| each.is_prefixed);
    googles.iter().try_for_each(|each| rows.put(&each.name, each.value.clone()))?;
    let mut kept = plain.into_iter().filter(|each| googles.iter().all(|google| google.name != each.name));
    kept.try_for_each(|each| rows.put(&each.name, each.value))
}
