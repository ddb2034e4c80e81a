//! Values with the packs made from them.

use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::memory::Buffer;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

/// Bytes that have been made this often are kept, which bounds the work of making them again.
const MAX_MAKINGS: u8 = 16;

/// A tensor's bytes. They never change while a pack exists, and the packs go when they go.
#[derive(Default)]
pub struct Storage {
    bytes: Buffer,
    deferred: Option<Box<Deferred>>,
    packs: RefCell<Vec<(Packing, Rc<Buffer>)>>,
}

/// Gives a storage that is not deferred.
pub type Make = Box<dyn Fn() -> Result<Rc<Storage>>>;

/// Bytes that are made when they are needed, so that a weight which is only packed is never held in two forms.
struct Deferred {
    make: Make,
    makings: Cell<u8>,
    kept: OnceCell<Rc<Storage>>,
}

impl Deferred {
    fn get(&self, keeps: bool) -> Result<Rc<Storage>> {
        if let Some(kept) = self.kept.get() {
            return Ok(kept.clone());
        }
        let made = (self.make)()?;
        self.makings.update(|makings| makings + 1);
        if keeps || self.makings.get() == MAX_MAKINGS {
            _ = self.kept.set(made.clone());
        }
        Ok(made)
    }
}

impl Storage {
    pub fn new(bytes: Buffer) -> Self {
        Storage { bytes, ..Storage::default() }
    }

    /// Stands for the bytes that `make` gives. `bytes` keeps them, while `packed` and `lend` do not.
    pub fn deferred(make: Make) -> Self {
        let deferred = Deferred { make, makings: Cell::new(0), kept: OnceCell::new() };
        Storage { deferred: Some(Box::new(deferred)), ..Storage::default() }
    }

    /// Whether it holds its bytes, and so will never make them.
    pub fn is_resident(&self) -> bool {
        self.deferred.as_ref().is_none_or(|deferred| deferred.kept.get().is_some())
    }

    #[inline]
    pub fn bytes(&self) -> Result<&[u8]> {
        let Some(deferred) = &self.deferred else { return Ok(&self.bytes) };
        if deferred.kept.get().is_none() {
            deferred.get(true)?;
        }
        Ok(deferred.kept.get().map_or(&[], |kept| &kept.bytes))
    }

    /// The same bytes, which are held only as long as the result is.
    pub fn lend(self: &Rc<Self>) -> Result<Rc<Storage>> {
        self.deferred.as_ref().map_or_else(|| Ok(self.clone()), |deferred| deferred.get(false))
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
        // The pack comes first, so that bytes which are made for it leave no hole below it.
        let mut pack = Buffer::new(packing.bytes()?)?;
        let made = self.deferred.as_ref().map(|deferred| deferred.get(false)).transpose()?;
        packing.fill(&made.as_deref().unwrap_or(self).bytes, &mut pack);
        drop(made);
        let pack = Rc::new(packing.complete(pack)?);
        self.packs.borrow_mut().push((*packing, pack.clone()));
        Ok(pack)
    }

    pub fn packs(&self) -> usize {
        self.packs.borrow().len()
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
