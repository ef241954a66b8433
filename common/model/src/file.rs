//! The model file, as `docs/model-file.md` specifies it.

use rarebag_tree::{Node, Tree};

use crate::Model;

/// The format that this release writes.
pub const FORMAT_VERSION: u32 = 1;

/// The largest file that is opened.
pub const MAX_FILE_BYTES: u64 = 4 << 30;

const MAGIC: &[u8; 8] = b"RAREBAG\0";
/// Marks a leaf where a split has its input.
const LEAF: u32 = u32::MAX;

/// Why bytes are not a usable model.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The magic number is absent.
    #[error("not a rarebag model file")]
    NotAModel,
    /// A later release wrote it.
    #[error("the model has format version {0}, and this release reads version {FORMAT_VERSION}; upgrade rarebag")]
    Version(u32),
    /// The bytes have changed since they were written.
    #[error("the model file is damaged or cut short ({0}); copy it again, or train again")]
    Damaged(String),
}

fn damaged(cause: impl ToString) -> FileError {
    FileError::Damaged(cause.to_string())
}

impl Model {
    /// The model file's bytes. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = serde_json::to_vec(self).expect("a model's maps have text keys");
        let mut bytes =
            [MAGIC, &FORMAT_VERSION.to_le_bytes()[..], &(header.len() as u32).to_le_bytes(), &header].concat();
        let mut put = |word: u32| bytes.extend_from_slice(&word.to_le_bytes());
        for member in self.members().filter_map(|member| member.predictor.as_trees()) {
            put(member.trees.len() as u32);
            for tree in &member.trees {
                put(tree.nodes.len() as u32);
                put(tree.step.to_bits());
                for (node, weight) in tree.nodes.iter().zip(&tree.weights) {
                    let (input, value) = match *node {
                        Node::Split { input, threshold, .. } => (input, threshold),
                        Node::Leaf(value) => (LEAF, value.into()),
                    };
                    [input, value.to_bits(), weight.to_bits()].into_iter().for_each(&mut put);
                }
            }
        }
        bytes.extend_from_slice(&crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Reads and validates a model file, so that nothing later has to.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let mut rest = Reader(bytes.strip_prefix(MAGIC).ok_or(FileError::NotAModel)?);
        let version = rest.word()?;
        let (body, checksum) = bytes.split_at(bytes.len() - 4);
        if crc32fast::hash(body).to_le_bytes() != checksum {
            return Err(damaged("its checksum does not match"));
        }
        if version != FORMAT_VERSION {
            return Err(FileError::Version(version));
        }
        let header_bytes = rest.word()? as usize;
        let mut model: Self = serde_json::from_slice(rest.take(header_bytes)?).map_err(damaged)?;
        let members = model.heads.iter_mut().flat_map(|head| &mut head.members);
        for member in members.filter_map(|member| member.predictor.as_trees_mut()) {
            member.trees = (0..rest.word()?).map(|_| rest.tree()).collect::<Result<_, _>>()?;
        }
        if rest.0.len() != checksum.len() || !model.is_valid() {
            return Err(damaged("its parts do not agree"));
        }
        Ok(model)
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], FileError> {
        self.0.split_off(..count).ok_or_else(|| damaged("it ends early"))
    }

    fn word(&mut self) -> Result<u32, FileError> {
        Ok(u32::from_le_bytes(self.take(4)?.as_chunks().0[0]))
    }

    fn tree(&mut self) -> Result<Tree<f32>, FileError> {
        let (count, step) = (self.word()? as usize, f32::from_bits(self.word()?));
        let records = self.take(count.saturating_mul(12))?.as_chunks::<4>().0.as_chunks::<3>().0;
        let mut tree = Tree { nodes: Vec::with_capacity(count), weights: Vec::with_capacity(count), step };
        // In preorder, the node after a leaf is the right child of the latest split that still lacks one.
        let mut open_splits = Vec::new();
        for (index, &[input, value, weight]) in records.iter().enumerate() {
            let (input, value) = (u32::from_le_bytes(input), f32::from_le_bytes(value));
            tree.weights.push(f32::from_le_bytes(weight));
            if input == LEAF {
                tree.nodes.push(Node::Leaf(value as i8));
                if let Some(Node::Split { right, .. }) = open_splits.pop().map(|split| &mut tree.nodes[split]) {
                    *right = index as u32 + 1;
                }
            } else {
                tree.nodes.push(Node::Split { input, threshold: value, right: 0 });
                open_splits.push(index);
            }
        }
        Ok(tree)
    }
}
