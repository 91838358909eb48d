//! The Merkle tree of RFC 9162, section 2.1.

use std::fmt;
use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::jose::sha256;

/// The hash of a leaf or a subtree, written in standard base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(pub [u8; 32]);

impl Node {
    /// Hashes `data` as a leaf of the Merkle tree.
    pub fn leaf(data: &[u8]) -> Self {
        Self(sha256([&[0], data].concat()))
    }

    fn parent(left: Self, right: Self) -> Self {
        Self(sha256([&[1][..], &left.0, &right.0].concat()))
    }

    /// Parses a node's 32-byte hash from standard base64.
    pub fn parse(text: &str) -> Option<Self> {
        STANDARD.decode(text).ok()?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&STANDARD.encode(self.0))
    }
}

/// A complete subtree: the `2^height` leaves that end just before leaf number `end`.
#[derive(Clone, Copy, Debug)]
pub struct Subtree {
    /// The index just past the subtree's last leaf.
    pub end: u64,
    /// The subtree's height, which is 0 for a single leaf.
    pub height: u32,
}

/// A callback that returns the stored hash of a complete subtree. Building a proof calls it O(log n) times.
pub type Lookup<'a, E> = dyn FnMut(Subtree) -> Result<Node, E> + 'a;

/// The roots of a Merkle tree's complete subtrees, largest first. They are enough to append leaves and compute the
/// root.
#[derive(Clone, Debug, Default)]
pub struct Frontier {
    size: u64,
    peaks: Vec<Node>,
}

impl Frontier {
    /// Loads from stored hashes the roots of the complete subtrees that cover `leaves`. The range must start at a
    /// multiple of the size of its largest subtree.
    pub fn load<E>(leaves: Range<u64>, lookup: &mut Lookup<E>) -> Result<Self, E> {
        let mut end = leaves.start;
        let mut peaks = Vec::new();
        while end < leaves.end {
            let height = (leaves.end - end).ilog2();
            end += 1 << height;
            peaks.push(lookup(Subtree { end, height })?);
        }
        Ok(Self { size: leaves.end - leaves.start, peaks })
    }

    /// Returns the number of leaves in the tree.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns the subtrees' roots, in the order in which [`Frontier::load`] asks for them.
    pub fn peaks(&self) -> &[Node] {
        &self.peaks
    }

    /// Appends a leaf, and returns the hashes of the subtrees that it completes, indexed by height.
    pub fn push(&mut self, leaf: Node) -> Vec<Node> {
        let mut top = leaf;
        let mut completed = vec![leaf];
        let merged = self.peaks.len() - self.size.trailing_ones() as usize;
        for left in self.peaks.drain(merged..).rev() {
            top = Node::parent(left, top);
            completed.push(top);
        }
        self.peaks.push(top);
        self.size += 1;
        completed
    }

    /// Returns the root hash of the Merkle tree.
    pub fn root(&self) -> Node {
        let folded = self.peaks.iter().rev().copied().reduce(|right, left| Node::parent(left, right));
        folded.unwrap_or_else(|| Node(sha256([])))
    }
}

/// Returns the index at which the tree over `leaves` splits into left and right subtrees. Needs at least two leaves.
fn middle(leaves: &Range<u64>) -> u64 {
    leaves.start + (1 << (leaves.end - leaves.start - 1).ilog2())
}

/// Walks from the root towards leaf `index`, until it reaches the leaf or `stop` returns true. Returns the subtree
/// where the walk ended, and the sibling subtrees along the path from the bottom up.
fn siblings(index: u64, size: u64, stop: impl Fn(&Range<u64>) -> bool) -> (Range<u64>, Vec<Range<u64>>) {
    let mut here = 0..size;
    let mut beside = Vec::new();
    while here.end - here.start > 1 && !stop(&here) {
        let left = here.start..middle(&here);
        let right = middle(&here)..here.end;
        let (towards, away) = if left.contains(&index) { (left, right) } else { (right, left) };
        beside.push(away);
        here = towards;
    }
    beside.reverse();
    (here, beside)
}

fn hashes<E>(ranges: Vec<Range<u64>>, lookup: &mut Lookup<E>) -> Result<Vec<Node>, E> {
    ranges.into_iter().map(|range| Ok(Frontier::load(range, lookup)?.root())).collect()
}

/// Builds the proof that leaf `index` is in the Merkle tree of `size` leaves. Requires `index < size`.
pub fn inclusion_proof<E>(index: u64, size: u64, lookup: &mut Lookup<E>) -> Result<Vec<Node>, E> {
    hashes(siblings(index, size, |_| false).1, lookup)
}

/// Whether `proof` shows that `leaf` is at `index` in the Merkle tree with this `size` and `root`.
pub fn is_included(leaf: Node, index: u64, proof: &[Node], size: u64, root: Node) -> bool {
    let (_, beside) = siblings(index, size, |_| false);
    let climb = |node, (range, sibling): (&Range<u64>, &Node)| match range.start > index {
        true => Node::parent(node, *sibling),
        false => Node::parent(*sibling, node),
    };
    index < size && proof.len() == beside.len() && beside.iter().zip(proof).fold(leaf, climb) == root
}

/// Builds the proof that the Merkle tree of `to` leaves extends the tree of `from` leaves. Requires `0 < from <= to`.
pub fn consistency_proof<E>(from: u64, to: u64, lookup: &mut Lookup<E>) -> Result<Vec<Node>, E> {
    let (shared, mut ranges) = siblings(from.saturating_sub(1), to, |range| range.end == from);
    // A subtree that starts at 0 is the old root itself, which the verifier has.
    if shared.start > 0 {
        ranges.insert(0, shared);
    }
    hashes(ranges, lookup)
}

/// Whether `proof` shows that the new Merkle tree extends the old one. Each tree is given as `(size, root)`. Only tests
/// use this, because the auditor reads every entry and so needs no proof.
#[cfg(test)]
pub(crate) fn is_consistent(
    (from, old_root): (u64, Node),
    (to, new_root): (u64, Node),
    proof: &[Node],
) -> bool {
    if from == 0 || from > to {
        return false;
    }
    let (shared, beside) = siblings(from - 1, to, |range| range.end == from);
    let (start, rest) = match (shared.start, proof.split_first()) {
        (0, _) => (old_root, proof),
        (_, Some((first, rest))) => (*first, rest),
        (_, None) => return false,
    };
    let climb = |(old, new), (range, sibling): (&Range<u64>, &Node)| match range.start >= from {
        true => (old, Node::parent(new, *sibling)),
        false => (Node::parent(*sibling, old), Node::parent(*sibling, new)),
    };
    rest.len() == beside.len() && beside.iter().zip(rest).fold((start, start), climb) == (old_root, new_root)
}
