use super::runs::{copy_all, copy_bytes, copy_run, run_work};
use crate::pool;

/// Output bytes that take all their parts in turn, so that they stay in the first-level cache meanwhile.
const BLOCK_BYTES: usize = 16 << 10;

/// Each part has `rows` rows. A row of `to` is theirs, side by side.
pub fn concat(parts: &[&[u8]], rows: usize, mut to: &mut [u8]) {
    if rows == 1 {
        return parts.iter().for_each(|part| copy_all(part, to.split_off_mut(..part.len()).unwrap()));
    }
    let row_bytes = to.len() / rows;
    let block_rows = BLOCK_BYTES.div_ceil(row_bytes);
    pool::for_rows(to, row_bytes, run_work(row_bytes) + 4 * parts.len(), &|first, to| {
        for (index, block) in to.chunks_mut(block_rows * row_bytes).enumerate() {
            let mut offset = 0;
            for part in parts.iter().filter(|part| !part.is_empty()) {
                let len = part.len() / rows;
                let runs = part[(first + index * block_rows) * len..].chunks_exact(len);
                for (from, to) in runs.zip(block.chunks_exact_mut(row_bytes)) {
                    copy_run(from, &mut to[offset..offset + len]);
                }
                offset += len;
            }
        }
    });
}

/// Both have `rows` rows, which are not empty. Copies as much of each as both have.
pub fn copy_row_starts(from: &[u8], rows: usize, to: &mut [u8]) {
    for (from, to) in from.chunks(from.len() / rows).zip(to.chunks_mut(to.len() / rows)) {
        let len = from.len().min(to.len());
        copy_bytes(&from[..len], &mut to[..len]);
    }
}
