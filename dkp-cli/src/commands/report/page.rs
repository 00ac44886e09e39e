//! One HTML page that needs no other file, and runs no script. All text passes through [`escaped`].

use std::fmt::Write;

const STYLE: &str = "\
body{font:15px/1.5 system-ui,sans-serif;color:#1d2733;max-width:1200px;margin:1.5em auto;padding:0 1em;overflow-wrap:anywhere}\
h1{margin:0}h2{margin:1em 0 0;border-top:1px solid #dde3ea;padding-top:.6em}p{margin:.3em 0 .8em;color:#52606f}\
figure{display:inline-block;vertical-align:top;margin:0 12px 10px 0;max-width:100%;overflow-x:auto}svg{max-width:100%;height:auto}\
figcaption{font-size:13px;color:#52606f;width:0;min-width:100%}\
img{width:min(180px,42vw);aspect-ratio:1;image-rendering:pixelated;margin-right:4px}\
.card{display:inline-block;background:#f1f5f9;border-radius:8px;padding:.5em 1em;margin:0 8px 8px 0}\
.verdict{border-left:4px solid #2a6fb0;padding-left:.8em;margin:.8em 0}.verdict p{color:inherit}\
@media(max-width:500px){h1{font-size:22px}figure{margin-right:0}.card{width:44%;box-sizing:border-box;vertical-align:top;padding:.5em}}\
.sequence{font-family:monospace;margin:-.6em 0 1em}.card b{display:block;font-size:24px}\
table{border-collapse:collapse;font-variant-numeric:tabular-nums;overflow-wrap:normal}\
td,th{padding:3px 10px;text-align:right}th{font-weight:500}.bar{background:#2a6fb0;height:13px}td:has(.bar){width:min(400px,35vw)}\
.shares{width:min(380px,88vw);table-layout:fixed}.shares th{width:46%;overflow-wrap:anywhere}.shares th,.shares td{padding:2px 4px}\
.shares td:has(.bar){width:28%}.bar.down{background:#d55e00}";

pub struct Page(String);

pub fn escaped(text: &str) -> String {
    let text = crate::output::printable(text);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Page {
    pub fn new(title: &str) -> Self {
        let title = escaped(title);
        Self(format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\
             <title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>\n"
        ))
    }

    pub fn section(&mut self, title: &str, explanation: &str) {
        let _ = writeln!(self.0, "<h2>{}</h2>", escaped(title));
        self.paragraph(explanation);
    }

    pub fn paragraph(&mut self, text: &str) {
        let _ = writeln!(self.0, "<p>{}</p>", escaped(text));
    }

    pub fn verdict(&mut self, paragraphs: &[String]) {
        self.0.push_str("<div class=\"verdict\">");
        paragraphs.iter().for_each(|text| self.paragraph(text));
        self.0.push_str("</div>\n");
    }

    pub fn cards(&mut self, cards: impl Iterator<Item = (String, String)>) {
        for (value, meaning) in cards {
            let _ = write!(self.0, "<div class=\"card\"><b>{}</b>{}</div>", escaped(&value), escaped(&meaning));
        }
    }

    /// `markup` is taken as it is.
    pub fn figure(&mut self, markup: &str, caption: &str) {
        let _ = writeln!(self.0, "<figure>{markup}<figcaption>{}</figcaption></figure>", escaped(caption));
    }

    /// `markup` is taken as it is.
    pub fn key(&mut self, markup: &str) {
        let _ = writeln!(self.0, "<p>{markup}</p>");
    }

    /// A table of text, whose first row is its headings.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<String>>, caption: &str) {
        let line = |(place, cells): (usize, Vec<String>)| {
            let tag = if place == 0 { "th" } else { "td" };
            format!(
                "<tr>{}</tr>",
                String::from_iter(cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))))
            )
        };
        self.figure(&format!("<table>{}</table>", String::from_iter(rows.into_iter().enumerate().map(line))), caption);
    }

    /// `markup` is taken as it is.
    pub fn sequence(&mut self, markup: &str) {
        let _ = writeln!(self.0, "<div class=\"sequence\">{markup}</div>");
    }

    pub fn finish(self) -> String {
        self.0 + "</html>\n"
    }
}
