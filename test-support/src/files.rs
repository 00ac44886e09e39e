//! Small files of each kind, made in memory.

use std::io::{Cursor, Write};

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn npy(description: &str, fortran_order: &str, shape: &str, values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{description}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}  \n");
    [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), &Vec::from_iter(values)]
        .concat()
}

/// A zip archive of members with these names and texts.
fn zipped(members: &[(impl AsRef<str>, impl AsRef<str>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(name.as_ref(), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_ref().as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// An ods workbook whose sheets have these names, and this XML for their rows.
pub fn ods(sheets: &[(&str, &str)]) -> Vec<u8> {
    let sheet = |(name, rows): &(&str, &str)| format!(r#"<table:table table:name="{name}">{rows}</table:table>"#);
    zipped(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &format!("<office:body>{}</office:body>", String::from_iter(sheets.iter().map(sheet)))),
    ])
}

/// A workbook whose sheets hold these comma-separated cells, from B2 on. A cell that starts with `@` is a date's number.
pub fn xlsx(sheets: &[(&str, &str)]) -> Vec<u8> {
    const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut members = Vec::new();
    let mut add = |name: &str, text: String| members.push((name.to_owned(), text));
    let each = |entry: &dyn Fn(usize, &str) -> String| {
        sheets.iter().enumerate().map(|(index, sheet)| entry(index, sheet.0)).collect::<String>()
    };
    add(
        "_rels/.rels",
        format!(
            r#"<Relationships><Relationship Id="r" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
        ),
    );
    let entries = each(&|index, name| format!(r#"<sheet name="{name}" sheetId="{index}" r:id="r{index}"/>"#));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{OFFICE}"><sheets>{entries}</sheets></workbook>"#));
    let entries = each(&|index, _| {
        format!(r#"<Relationship Id="r{index}" Type="{OFFICE}/worksheet" Target="worksheets/{index}.xml"/>"#)
    });
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{entries}</Relationships>"));
    add("xl/styles.xml", r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#.into());
    for (index, (_, text)) in sheets.iter().enumerate() {
        let row = |(line, row): (&str, usize)| {
            let cell = |(cell, column): (&str, char)| match cell.strip_prefix('@') {
                Some(days) => format!(r#"<c r="{column}{row}" s="1"><v>{days}</v></c>"#),
                None if cell.parse::<f64>().is_ok() => format!(r#"<c r="{column}{row}"><v>{cell}</v></c>"#),
                None => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
            };
            format!(r#"<row r="{row}">{}</row>"#, line.split(',').zip('B'..).map(cell).collect::<String>())
        };
        add(
            &format!("xl/worksheets/{index}.xml"),
            format!(
                "<worksheet><sheetData>{}</sheetData></worksheet>",
                text.lines().zip(2..).map(row).collect::<String>()
            ),
        );
    }
    zipped(&members)
}

pub fn idx(dimensions: &[u32], values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    [0, 0, 8, dimensions.len() as u8]
        .into_iter()
        .chain(dimensions.iter().flat_map(|length| length.to_be_bytes()))
        .chain(values)
        .collect()
}

pub fn picture(side: u32, format: image::ImageFormat, pixel: impl Fn(u32, u32) -> [u8; 3]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image::RgbImage::from_fn(side, side, |x, y| pixel(y, x).into()).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Writes a file, and the folders above it.
pub fn write(folder: &tempfile::TempDir, name: &str, bytes: impl AsRef<[u8]>) -> std::path::PathBuf {
    let path = folder.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}
