//! Refuses pickles that would exhaust the unpickler, which recurses into every container and
//! copies whatever is referred to twice.

use std::collections::HashMap;

const MAX_DEPTH: u8 = 32;
/// Python refers back only to short strings and names in a data set's file.
const MAX_SHARED_BYTES: usize = 256;

/// What matters of an object on the unpickler's stack.
#[derive(Clone, Copy, Default)]
struct Object {
    depth: u8,
    shareable: bool,
    memoised: bool,
}

/// Follows the opcodes that Python writes for plain data, and builds nothing.
pub fn is_plain(pickle: &[u8]) -> bool {
    follow(pickle).is_some()
}

fn follow(mut rest: &[u8]) -> Option<()> {
    let (mut stack, mut marks) = (Vec::<Object>::new(), Vec::new());
    let mut memo: HashMap<u64, bool> = HashMap::new();
    loop {
        let opcode = *rest.split_off_first()?;
        let argument = argument(opcode, &mut rest)?;
        let slot = || match opcode {
            b'p' | b'g' => str::from_utf8(argument).ok()?.trim().parse().ok(),
            0x94 => Some(memo.len() as u64),
            _ => Some(little_endian(argument)),
        };
        let leaf = Object { shareable: argument.len() <= MAX_SHARED_BYTES, ..Object::default() };
        // Where the objects that it takes start, and whether they go into the object below them.
        let (start, fills) = match opcode {
            b'.' => return Some(()),
            // PROTO and FRAME.
            0x80 | 0x95 => continue,
            b'(' => {
                marks.push(stack.len());
                (marks.len() < MAX_DEPTH.into()).then_some(())?;
                continue;
            }
            // The forms of PUT.
            b'p' | b'q' | b'r' | 0x94 => {
                let top = stack.last_mut().filter(|top| !top.memoised)?;
                top.memoised = true;
                memo.insert(slot()?, top.shareable);
                continue;
            }
            // The forms of GET.
            b'g' | b'h' | b'j' => {
                stack.push(memo.get(&slot()?)?.then_some(leaf)?);
                continue;
            }
            // STACK_GLOBAL.
            0x93 => {
                stack.truncate(stack.len().checked_sub(2)?);
                stack.push(leaf);
                continue;
            }
            // Empty containers, TUPLE1 to TUPLE3, REDUCE and BUILD, then containers from a mark.
            b')' | b']' | b'}' => (stack.len(), false),
            0x85..=0x87 => (stack.len().checked_sub(usize::from(opcode - 0x84))?, false),
            b'R' | b'b' => (stack.len().checked_sub(2)?, false),
            b't' | b'l' | b'd' => (marks.pop()?, false),
            // APPEND, SETITEM and their plurals.
            b'a' => (stack.len().checked_sub(1)?, true),
            b's' => (stack.len().checked_sub(2)?, true),
            b'e' | b'u' => (marks.pop()?, true),
            _ => {
                stack.push(leaf);
                continue;
            }
        };
        let deepest = stack.get(start..)?.iter().map(|object| object.depth).max().unwrap_or(0);
        stack.truncate(start);
        let container = if fills { stack.pop()? } else { Object::default() };
        let depth = container.depth.max(deepest + 1);
        (depth < MAX_DEPTH && !container.shareable).then_some(())?;
        stack.push(Object { depth, ..container });
    }
}

/// Takes an opcode's argument from `rest`. Opcodes that no data set needs have none to give.
fn argument<'a>(opcode: u8, rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut counted = |width| usize::try_from(little_endian(rest.split_off(..width)?)).ok();
    let length = match opcode {
        b'.' | b'(' | b')' | b']' | b'}' | b'N' | b'R' | b'a' | b'b' | b'd' | b'e' | b'l' => 0,
        b's' | b't' | b'u' | 0x85..=0x89 | 0x93 | 0x94 => 0,
        b'K' | b'h' | b'q' | 0x80 => 1,
        b'M' => 2,
        b'J' | b'j' | b'r' => 4,
        b'G' | 0x95 => 8,
        b'C' | b'U' | 0x8a | 0x8c => counted(1)?,
        b'B' | b'T' | b'X' => counted(4)?,
        0x8d | 0x8e | 0x96 => counted(8)?,
        b'F' | b'I' | b'L' | b'S' | b'V' | b'g' | b'p' => lines(rest, 1),
        b'c' => lines(rest, 2),
        _ => return None,
    };
    rest.split_off(..length)
}

/// The length of the first `count` lines.
fn lines(bytes: &[u8], count: usize) -> usize {
    bytes.split_inclusive(|&byte| byte == b'\n').take(count).map(<[u8]>::len).sum()
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
