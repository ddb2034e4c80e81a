//! How a product's output is shared out among invocations.

use super::common::{ENOUGH_INVOCATIONS, team, team_size};
use crate::gpu::Target;
use crate::gpu::shader::{Shader, WORKGROUP, wgsl};

/// A larger tile is worth running somewhat fewer invocations.
const FEWEST_INVOCATIONS: usize = ENOUGH_INVOCATIONS / 2;

pub struct Extents {
    pub batches: usize,
    pub rows: usize,
    pub column_quads: usize,
    pub depth_quads: usize,
    pub taps: usize,
    /// The stride across of a transposed convolution.
    pub spacing: Option<usize>,
}

impl Extents {
    /// Adds the shader's `run`, and gives its invocations.
    pub fn tile(&self, target: &Target, shader: &mut Shader) -> usize {
        let staged = if target.is_software { None } else { self.stage(shader) };
        staged.unwrap_or_else(|| self.read_directly(target, shader))
    }

    /// Adds shaders/staged.wgsl, if the product is deep enough and fills enough patches.
    fn stage(&self, shader: &mut Shader) -> Option<usize> {
        const PATCH_ROWS: usize = 32;
        const PATCH_QUADS: usize = 8;
        let (down, narrow) = (self.rows.div_ceil(PATCH_ROWS), self.column_quads.div_ceil(PATCH_QUADS));
        let invocations = |across: usize| self.batches * down * across * WORKGROUP;
        let is_full = down * PATCH_ROWS * narrow * PATCH_QUADS / 4 * 3 <= self.rows * self.column_quads;
        let is_deep = self.taps * self.depth_quads >= 8;
        if self.spacing.is_some() || !is_deep || !is_full || invocations(narrow) < FEWEST_INVOCATIONS {
            return None;
        }
        let wide = (narrow.is_multiple_of(2) || narrow > 8) && invocations(narrow / 2) >= ENOUGH_INVOCATIONS;
        let across = if wide { narrow.div_ceil(2) } else { narrow };
        shader.constant("TALL", true).constant("WIDE", wide).add(wgsl!("staged"));
        shader.sizes(&[("groups", self.batches * down * across), ("groups_down", down), ("groups_across", across)]);
        Some(invocations(across))
    }

    /// Adds shaders/direct.wgsl, with the largest tile that leaves enough invocations.
    fn read_directly(&self, target: &Target, shader: &mut Shader) -> usize {
        let Extents { batches, rows, column_quads, depth_quads, .. } = *self;
        // With at most 16 members, four neighbours read neighbouring weights.
        let team_for = |tiles: usize| team_size(target, tiles, depth_quads / 2, 1).min(16);
        let tall_tiles = batches * rows * column_quads / 4;
        let tall = rows >= 4 && (target.is_software || tall_tiles * team_for(tall_tiles) >= FEWEST_INVOCATIONS);
        let wide =
            tall && !target.is_software && column_quads.is_multiple_of(2) && tall_tiles / 2 >= FEWEST_INVOCATIONS;
        let spacing = self.spacing.map_or(1, |stride| stride.min(4));
        let tiles_down = if tall { rows.div_ceil(4 * spacing) * spacing } else { rows };
        let across = if wide { column_quads / 2 } else { column_quads };
        // Neighbours must lie across, even where no narrow patch divides the row.
        let patch_width = (4..=12).rfind(|width| across.is_multiple_of(*width)).unwrap_or(across);
        let tiles = batches * tiles_down * across;
        let members = if wide { 1 } else { team_for(tiles) };
        team(shader, members, true);
        shader.constant("TALL", tall).constant("WIDE", wide).constant("SPACING", spacing).add(wgsl!("direct"));
        shader.sizes(&[("tiles", tiles), ("tiles_down", tiles_down)]);
        shader.sizes(&[("patch_width", patch_width), ("patches", across / patch_width)]);
        tiles * members
    }
}
