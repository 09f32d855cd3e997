//! Finds what is good XML, and yet trips up the parser that all of MSCCL's runtimes share.
//!
//! That parser, which they took over from NCCL, reads a character at a time. It knows tags,
//! comments, and values in double quotes. Between tags it skips spaces and line ends, and inside a
//! tag each space starts another field. It knows nothing else.

use super::fault::{Location, Warning};

/// The parser keeps this many fields of a tag, and drops the rest.
const MAX_FIELDS: usize = 16;
/// It copies each value into a buffer of this size, and does not check that the value fits.
const MAX_VALUE_BYTES: usize = 255;
/// It compares these attributes as texts, and so minds a space around their values.
const KEYWORD_ATTRIBUTES: [&str; 5] = ["coll", "proto", "type", "srcbuf", "dstbuf"];
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// Warns of the first place for each kind of problem. `text` is the decoded form of `bytes`, and
/// must be well-formed XML.
pub fn check(bytes: &[u8], text: &str) -> Vec<Warning> {
    let mut scanner = Scanner {
        text,
        found: vec![],
    };
    if BYTE_ORDER_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        scanner.note(Problem::ByteOrderMark, 0);
    }
    let mut offset = 0;
    while offset < text.len() {
        offset = scanner.scan_piece(offset);
    }

    let mut warnings = vec![];
    for (problem, offset) in scanner.found {
        let line = 1 + text[..offset].matches('\n').count() as u32;
        warnings.push(Location::of_line(line).warning(format!("MSCCL's parser {problem}")));
    }
    warnings
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
enum Problem {
    #[strum(to_string = "refuses a byte order mark: save the file as UTF-8 without one")]
    ByteOrderMark,
    #[strum(to_string = "refuses an XML declaration, and all else in `<?` and `?>`: remove it")]
    Declaration,
    #[strum(to_string = "refuses tabs: use spaces")]
    Tab,
    #[strum(to_string = "refuses text between tags: remove it, or make it a comment")]
    Text,
    #[strum(to_string = "refuses `=` in a comment's first word: put a space after `<!--`")]
    EqualsSignInComment,
    #[strum(to_string = "does not end a value at single quotes: use double quotes")]
    SingleQuotes,
    #[strum(to_string = "refuses a line break inside a tag: put the whole tag on one line")]
    LineBreakInTag,
    #[strum(to_string = "refuses a space in a closing tag: remove it")]
    SpaceInClosingTag,
    #[strum(to_string = "loses a value if there is a space beside its `=`: remove the space")]
    SpaceBesideEqualsSign,
    #[strum(
        to_string = "drops the attributes after a tag's 16th, and counts each extra space as one: \
                     remove spaces or unused attributes"
    )]
    TooManyFields,
    #[strum(to_string = "keeps the spaces around a value, and then does not know it: remove them")]
    PaddedValue,
    #[strum(to_string = "does not decode `&#`, and so misreads the value: write the character")]
    CharacterReference,
    #[strum(to_string = "overruns its memory on a value of over 255 bytes: shorten it")]
    LongValue,
}

struct Scanner<'a> {
    text: &'a str,
    /// Each kind of problem, with the offset at which it first appears.
    found: Vec<(Problem, usize)>,
}

impl Scanner<'_> {
    /// Scans the tag, comment or run of text that starts here, and returns the offset past it.
    fn scan_piece(&mut self, start: usize) -> usize {
        let rest = &self.text[start..];
        if !rest.starts_with('<') {
            return self.scan_text(start);
        }
        let ending = if rest.starts_with("<!--") {
            let first_word = rest.split([' ', '\n', '/', '>']).next();
            if first_word.is_some_and(|word| word.contains('=')) {
                self.note(Problem::EqualsSignInComment, start);
            }
            "-->"
        } else if rest.starts_with("<?") {
            self.note(Problem::Declaration, start);
            "?>"
        } else if rest.starts_with("<![CDATA[") {
            self.note(Problem::Text, start);
            "]]>"
        } else {
            return self.scan_tag(start);
        };
        self.find(ending, start) + ending.len()
    }

    fn scan_text(&mut self, start: usize) -> usize {
        for (offset, byte) in self.text.bytes().enumerate().skip(start) {
            match byte {
                b'<' => return offset,
                b' ' | b'\n' => {}
                b'\t' => self.note(Problem::Tab, offset),
                _ => self.note(Problem::Text, offset),
            }
        }
        self.text.len()
    }

    fn scan_tag(&mut self, start: usize) -> usize {
        let bytes = self.text.as_bytes();
        let is_closing = bytes[start..].starts_with(b"</");
        let mut fields = 0;
        let mut field_start = start;
        let mut offset = start;
        while offset < bytes.len() && bytes[offset] != b'>' {
            match bytes[offset] {
                b'\t' => self.note(Problem::Tab, offset),
                b'\n' => self.note(Problem::LineBreakInTag, offset),
                b' ' if is_closing => self.note(Problem::SpaceInClosingTag, offset),
                b' ' => {
                    fields += 1;
                    field_start = offset + 1;
                }
                b'=' if bytes[offset - 1] == b' ' || bytes.get(offset + 1) == Some(&b' ') => {
                    self.note(Problem::SpaceBesideEqualsSign, offset);
                }
                b'=' if fields > MAX_FIELDS => self.note(Problem::TooManyFields, offset),
                b'\'' => {
                    self.note(Problem::SingleQuotes, offset);
                    offset = self.find("'", offset + 1);
                }
                b'"' => offset = self.scan_value(field_start, offset),
                _ => {}
            }
            offset += 1;
        }
        offset + 1
    }

    /// Returns the offset of the closing quote.
    fn scan_value(&mut self, field_start: usize, opening_quote: usize) -> usize {
        let rest = &self.text[opening_quote + 1..];
        let length = rest.bytes().take_while(|&byte| byte != b'"').count();
        let value = &rest[..length];
        let name = self.text[field_start..opening_quote].trim_end_matches('=');
        if length > MAX_VALUE_BYTES {
            self.note(Problem::LongValue, opening_quote);
        }
        if value.contains("&#") && name != "name" {
            self.note(Problem::CharacterReference, opening_quote);
        }
        if value.trim_ascii().len() < length && KEYWORD_ATTRIBUTES.contains(&name) {
            self.note(Problem::PaddedValue, opening_quote);
        }
        opening_quote + 1 + length
    }

    /// Returns the end of the text if the pattern does not come.
    fn find(&self, pattern: &str, from: usize) -> usize {
        let distance = self.text[from..].find(pattern);
        distance.map_or(self.text.len(), |distance| from + distance)
    }

    fn note(&mut self, problem: Problem, offset: usize) {
        if self.found.iter().all(|&(known, _)| known != problem) {
            self.found.push((problem, offset));
        }
    }
}
