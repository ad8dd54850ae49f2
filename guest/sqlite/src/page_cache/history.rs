//! What was asked for before. A wrong answer costs only time.

/// Pages that are this many apart share a bit. That is 4 GiB of them, at the default size.
const REMEMBERED_PAGES: u32 = 1 << 20;

pub struct History {
    /// The successors of pages that were fetched lately, each at the place of its lowest bits.
    expected: [u32; 256],
    loaded: Vec<u64>,
}

impl History {
    pub fn new() -> Self {
        Self { expected: [0; 256], loaded: Vec::new() }
    }

    pub fn continues_a_scan(&mut self, number: u32) -> bool {
        let next = number.wrapping_add(1);
        self.expected[usize::from(next as u8)] = next;
        std::mem::take(&mut self.expected[usize::from(number as u8)]) == number
    }

    pub fn is_first_load(&mut self, number: u32) -> bool {
        let (word, bit) = ((number % REMEMBERED_PAGES / u64::BITS) as usize, 1 << (number % u64::BITS));
        if word >= self.loaded.len() {
            self.loaded.resize(word + 1, 0);
        }
        let is_first = self.loaded[word] & bit == 0;
        self.loaded[word] |= bit;
        is_first
    }
}
