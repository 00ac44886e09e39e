//! Which nodes are needed, and by whom.

use crate::graph::{Id, Node};

/// Who reads each node, counting only nodes that a root needs.
pub(super) struct Users {
    pub of: Vec<Vec<Id>>,
    pub is_root: Vec<bool>,
}

impl Users {
    pub fn new(nodes: &[Node], roots: &[Id]) -> Self {
        let mut users = Self { of: vec![Vec::new(); nodes.len()], is_root: vec![false; nodes.len()] };
        for &root in roots {
            users.is_root[root] = true;
        }
        for (id, node) in nodes.iter().enumerate().rev() {
            if users.is_live(id) {
                for &operand in &node.operands {
                    users.of[operand].push(id);
                }
            }
        }
        users
    }

    fn is_live(&self, id: Id) -> bool {
        self.is_root[id] || !self.of[id].is_empty()
    }

    pub fn live(&self) -> impl DoubleEndedIterator<Item = Id> {
        (0..self.of.len()).filter(|&id| self.is_live(id))
    }
}
