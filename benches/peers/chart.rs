//! The headline figures as bars, each row scaled to its slowest.

use crate::report::Row;

const WIDTH: usize = 760;
const LABELS: usize = 190;
const LONGEST_BAR: f64 = 450.0;
const LINE: usize = 19;
const WORKS: [&str; 4] = ["First capture", "Capture,", "Rewind", "Draft,"];

pub fn svg(caption: &str, rows: &[Row]) -> String {
    let is_headline = |row: &&Row| {
        row.unit == "ms" && row.figures.len() > 1 && WORKS.iter().any(|work| row.work.starts_with(work))
    };
    let (mut shapes, mut y) = (format!("<text x='12' y='22' fill='#626d69'>{caption}</text>\n"), 22);
    for row in rows.iter().filter(is_headline) {
        y += LINE + 12;
        shapes += &format!("<text x='12' y='{y}' font-weight='bold'>{}</text>\n", row.work.replace('`', ""));
        let slowest = row.figures.iter().map(|(_, figure)| *figure).fold(0.0, f64::max);
        for (position, (name, figure)) in row.figures.iter().enumerate() {
            y += LINE;
            let (length, colour) = (
                (figure / slowest * LONGEST_BAR).max(2.0),
                if position == 0 { "#0f766e" } else { "#b8c0bd" },
            );
            let ratio =
                if position == 0 { String::new() } else { format!(" ({:.1}x)", figure / row.figures[0].1) };
            shapes += &format!(
                "<text x='{}' y='{y}' text-anchor='end'>{name}</text><rect x='{LABELS}' y='{}' width='{length:.0}' height='14' rx='2' fill='{colour}'/><text x='{:.0}' y='{y}'>{}{ratio}</text>\n",
                LABELS - 8,
                y - 11,
                LABELS as f64 + length + 6.0,
                row.show(*figure)
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' font-family='system-ui, sans-serif' font-size='12' fill='#1b211f'>\n<rect width='100%' height='100%' rx='8' fill='#fff'/>\n{shapes}</svg>\n",
        y + LINE
    )
}
