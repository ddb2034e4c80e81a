//! Values with the packs made from them.

use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::memory::Buffer;
use crate::{ensure, pool};
use std::cell::RefCell;
use std::rc::Rc;

/// A tensor's bytes. They never change while a pack exists, and the packs go when they go.
#[derive(Debug, Default)]
pub struct Storage {
    bytes: Buffer,
    released: bool,
    packs: RefCell<Vec<(Packing, Rc<Buffer>)>>,
}

impl Storage {
    pub fn new(bytes: Buffer) -> Self {
        Storage { bytes, ..Storage::default() }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        ensure!(!self.released, Unsupported, "a weight is needed in another form than the one it was packed in");
        Ok(&self.bytes)
    }

    /// Gives the bytes to overwrite, and drops the packs.
    pub fn bytes_mut(&mut self) -> &mut Buffer {
        self.packs.get_mut().clear();
        &mut self.bytes
    }

    /// The pack for `packing`, made on first use.
    pub fn packed(&self, packing: &Packing) -> Result<Rc<Buffer>> {
        if let Some((_, pack)) = self.packs.borrow().iter().find(|(key, _)| key == packing) {
            return Ok(pack.clone());
        }
        let mut pack = Buffer::new(packing.bytes()?)?;
        packing.fill(self.bytes()?, &mut pack);
        pool::check()?;
        let pack = Rc::new(pack);
        self.packs.borrow_mut().push((*packing, pack.clone()));
        Ok(pack)
    }

    pub fn packs(&self) -> usize {
        self.packs.borrow().len()
    }

    /// Stands in for a weight that will only be read through the packs that it already has, so that its bytes can go.
    pub fn only_packs(&self) -> Storage {
        Storage { bytes: Buffer::default(), released: true, packs: self.packs.clone() }
    }
}
