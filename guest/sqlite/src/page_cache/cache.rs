//! Which pages are kept.
//!
//! New memory costs more than reading a page again. So the pages of a scan pass through a few frames,
//! and are kept only once they are read a second time.

use std::collections::VecDeque;

use super::directory::Directory;
use super::frames::{Frame, Slabs};
use super::history::History;

const PASSING_FRAMES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Find,
    /// If this fails, SQLite writes out and unpins a page of a temporary table.
    AddIfEasy,
    Add,
}

pub struct Cache {
    pages: Directory,
    /// All of them, for the clock's hand to go round.
    frames: Vec<&'static Frame>,
    hand: usize,
    unused: Vec<&'static Frame>,
    /// The frames of a scan's last pages, with their numbers then, the oldest first.
    passing: VecDeque<(&'static Frame, u32)>,
    /// Among these are all that a temporary table has changed, and not yet written out.
    pinned: usize,
    last_unpinned: Option<&'static Frame>,
    /// None for a database that lives in memory alone.
    most_pages: Option<usize>,
    history: History,
    slabs: Slabs,
}

impl Cache {
    pub fn new(page_bytes: usize, extra_bytes: usize, is_purgeable: bool) -> Self {
        let (frames, hand, unused, passing, pinned, last_unpinned) = Default::default();
        let most_pages = is_purgeable.then_some(0);
        let (pages, history, slabs) = (Directory::new(), History::new(), Slabs::new(page_bytes, extra_bytes));
        Self { pages, frames, hand, unused, passing, pinned, last_unpinned, most_pages, history, slabs }
    }

    pub fn resize(&mut self, pages: usize) {
        self.most_pages = self.most_pages.and(Some(pages));
    }

    pub fn len(&self) -> usize {
        self.pages.len()
    }

    pub fn fetch(&mut self, number: u32, effort: Effort) -> Option<&'static Frame> {
        let continues_a_scan = self.history.continues_a_scan(number);
        let frame = match self.pages.get(number) {
            Some(frame) => {
                if continues_a_scan {
                    self.slabs.touch(frame);
                }
                frame.was_used_again.set(true);
                frame
            }
            None => self.add(number, effort, continues_a_scan)?,
        };
        self.pinned += usize::from(!frame.is_pinned.replace(true));
        Some(frame)
    }

    pub fn unpin(&mut self, frame: &'static Frame, discards: bool) {
        self.pinned -= usize::from(frame.is_pinned.replace(false));
        self.last_unpinned = Some(frame);
        if discards {
            self.pages.remove(frame);
            self.unused.push(frame);
        }
    }

    pub fn rekey(&mut self, frame: &'static Frame, number: u32) {
        self.pages.remove(frame);
        if let Some(other) = self.pages.get(number) {
            self.unpin(other, true);
        }
        self.pages.assign(frame, number);
    }

    pub fn truncate(&mut self, first_gone: u32) {
        let gone: Vec<_> =
            self.frames.iter().copied().filter(|frame| frame.number.get() >= first_gone.max(1)).collect();
        gone.into_iter().for_each(|frame| self.unpin(frame, true));
    }

    #[cold]
    fn add(&mut self, number: u32, effort: Effort, continues_a_scan: bool) -> Option<&'static Frame> {
        // With a tenth of the frames unpinned, the hand soon finds one.
        let is_easy = self.most_pages.is_none_or(|most| self.pinned < most - most / 10);
        if effort == Effort::Find || (effort == Effort::AddIfEasy && !is_easy) {
            return None;
        }
        let is_passing = self.history.is_first_load(number) && continues_a_scan && self.most_pages.is_some();
        let is_full = self.most_pages.is_some_and(|most| self.pages.len() >= most);
        let taken = if is_passing { self.oldest_passing() } else { None };
        let frame = taken.or_else(|| if is_full { self.victim(is_easy) } else { None });
        let frame = frame.unwrap_or_else(|| self.unused_frame());
        self.pages.assign(frame, number);
        self.passing.extend(is_passing.then_some((frame, number)));
        frame.was_used_again.set(false);
        frame.forget_content();
        Some(frame)
    }

    fn oldest_passing(&mut self) -> Option<&'static Frame> {
        let (frame, number) = if self.passing.len() < PASSING_FRAMES { None } else { self.passing.pop_front() }?;
        (frame.number.get() == number && !frame.is_pinned.get()).then_some(frame)
    }

    fn victim(&mut self, is_easy: bool) -> Option<&'static Frame> {
        let is_spare = |frame: &&Frame| frame.number.get() != 0 && !frame.is_pinned.get();
        if !is_easy {
            // SQLite has just written one out to make room, and the hand would go round for it.
            return self.last_unpinned.filter(is_spare).or_else(|| self.frames.iter().copied().find(is_spare));
        }
        (0..2 * self.frames.len()).find_map(|_| {
            self.hand = (self.hand + 1) % self.frames.len();
            let frame = self.frames[self.hand];
            (is_spare(&frame) && !frame.was_used_again.take()).then_some(frame)
        })
    }

    fn unused_frame(&mut self) -> &'static Frame {
        loop {
            if let Some(frame) = self.unused.pop() {
                return frame;
            }
            self.unused.extend(self.slabs.add());
            self.frames.extend(&self.unused);
        }
    }
}
