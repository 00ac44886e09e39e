//! The merged cells of an ods sheet, which calamine does not report.

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use std::io::{BufReader, Cursor};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The range of each merged cell of this sheet. Equal ones that stand side by side come as one.
pub(super) fn merged_cells(workbook: &[u8], sheet: &str) -> Result<Vec<Dimensions>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(workbook))?;
    let mut reader = Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
    reader.config_mut().expand_empty_elements = true;

    let (mut merged, mut event, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    let (mut rows, mut column) = (0..0_u32, 0_u32);
    loop {
        event.clear();
        let element = match reader.read_event_into(&mut event)? {
            Event::Start(element) => element,
            Event::Eof => return Ok(merged),
            _ => continue,
        };
        match element.name().as_ref() {
            "table:table" if attribute(&element, "table:name")?.as_deref() != Some(sheet) => {
                reader.read_to_end_into(element.name(), &mut skipped)?;
            }
            "table:table-row" => {
                rows = rows.end..rows.end.saturating_add(count(&element, "table:number-rows-repeated")?);
                column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let columns = column..column.saturating_add(count(&element, "table:number-columns-repeated")?);
                let below = count(&element, "table:number-rows-spanned")? - 1;
                let beside = count(&element, "table:number-columns-spanned")? - 1;
                if below > 0 || beside > 0 {
                    let last = |end: u32, more: u32| end.saturating_sub(1).saturating_add(more);
                    merged.push(Dimensions::new(
                        (rows.start, column),
                        (last(rows.end, below), last(columns.end, beside)),
                    ));
                }
                column = columns.end;
                reader.read_to_end_into(element.name(), &mut skipped)?;
            }
            _ => {}
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Result<Option<String>> {
    let Some(attribute) = element.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
}

/// A count of rows or columns, which is one unless it is given.
fn count(element: &BytesStart<'_>, name: &str) -> Result<u32> {
    Ok(attribute(element, name)?.map_or(Ok(1), |text| text.parse())?.max(1))
}
