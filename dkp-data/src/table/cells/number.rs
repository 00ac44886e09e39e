//! Numbers as people and spreadsheets write them.

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The finite number in a cell with these marks. It may have a currency sign, a minus before it or after it, brackets for
/// a minus, and a per cent sign, which divides it by a hundred. A currency sign with a dash is an accountant's zero.
pub(super) fn read(cell: &str, decimal: char, thousands: char) -> Option<f64> {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| CURRENCIES.contains(&c) || c.is_whitespace())
    }
    // East Asian keyboards type full-width forms of the same characters.
    let narrow = |c: char| if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c };
    let cell: String = cell.chars().map(narrow).collect();
    let text = bare(&cell);
    if matches!(text, "-" | "–" | "—") && cell.contains(CURRENCIES) {
        return Some(0.0);
    }
    let negated = text
        .strip_prefix(['-', '−', '–'])
        .or(text.strip_suffix('-'))
        .or(text.strip_prefix('(').and_then(|text| text.strip_suffix(')')));
    let text = bare(negated.or(text.strip_prefix('+')).unwrap_or(text));
    let (text, is_percentage) = text.strip_suffix('%').map_or((text, false), |text| (text.trim_end(), true));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));
    let groups: Vec<&str> = whole.split(|c| c == thousands || SPACERS.contains(&c)).collect();
    // Groups of two before the last are India's.
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && last.len() == 3
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
        }
        _ => true,
    };
    let digits = groups.concat();
    if !is_grouped || !digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let exponent = exponent.replace('−', "-").parse::<i32>().ok()?.saturating_sub(if is_percentage { 2 } else { 0 });
    let size = format!("{digits}.{fraction}e{exponent}").parse::<f64>().ok().filter(|size| size.is_finite())?;
    Some(if negated.is_some() { -size } else { size })
}
