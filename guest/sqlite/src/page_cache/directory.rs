//! Finds the frame that holds a page.
//!
//! A page's bucket is the low bits of its number. So a scan goes through the buckets in order, where a hash map would
//! wait for memory twice at each page.

use std::cell::Cell;
use std::iter::successors;

use super::frames::Frame;

pub type Link = Cell<Option<&'static Frame>>;

const FEWEST_BUCKETS: usize = 8;

pub struct Directory {
    /// A power of two, and no fewer than the pages.
    buckets: Vec<Link>,
    len: usize,
}

impl Directory {
    pub fn new() -> Self {
        Self { buckets: vec![Link::default(); FEWEST_BUCKETS], len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, number: u32) -> Option<&'static Frame> {
        self.link_to(number).get()
    }

    /// Gives `frame` to a page that has none, and forgets the page that it held.
    pub fn assign(&mut self, frame: &'static Frame, number: u32) {
        self.remove(frame);
        if self.len == self.buckets.len() {
            self.grow();
        }
        frame.number.set(number);
        self.link(frame);
        self.len += 1;
    }

    pub fn remove(&mut self, frame: &'static Frame) {
        if frame.number.get() != 0 {
            self.link_to(frame.number.get()).set(frame.next.take());
            frame.number.set(0);
            self.len -= 1;
        }
    }

    fn bucket(&self, number: u32) -> &Link {
        &self.buckets[number as usize & (self.buckets.len() - 1)]
    }

    /// Empty if no frame holds the page.
    fn link_to(&self, number: u32) -> &Link {
        let mut link = self.bucket(number);
        while let Some(other) = link.get().filter(|frame| frame.number.get() != number) {
            link = &other.next;
        }
        link
    }

    fn link(&self, frame: &'static Frame) {
        frame.next.set(self.bucket(frame.number.get()).replace(Some(frame)));
    }

    fn grow(&mut self) {
        let old = std::mem::replace(&mut self.buckets, vec![Link::default(); 2 * self.len]);
        // `successors` reads a frame's link before it gives the frame out.
        let frames = old.iter().flat_map(|first| successors(first.get(), |frame| frame.next.get()));
        frames.for_each(|frame| self.link(frame));
    }
}
