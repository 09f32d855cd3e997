//! Calls in which every block has the same length.

use kanga_ir::{DType, Op, units::Bytes};
use kanga_lower::Fold;

use super::{Executor, walk::Layout};
use crate::{Error, kernel::Kernel, transport::Transport};

/// A caller's memory. It holds whole elements.
pub(crate) enum Buffers<'a> {
    Apart {
        input: &'a [u8],
        output: &'a mut [u8],
    },
    /// The larger of `in` and `out`, with the smaller inside it at this rank's block.
    InPlace(&'a mut [u8]),
}

impl<T: Transport> Executor<T> {
    pub fn run(&mut self, dtype: DType, op: Op, buffers: Buffers) -> Result<(), Error> {
        let (seat, shift) = (self.routine.seat, dtype.bytes().ilog2());
        let in_place = matches!(buffers, Buffers::InPlace(_));
        let (count, input, output) = match buffers {
            Buffers::Apart { input, output } => {
                (seat.count(input.len() >> shift, output.len() >> shift)?, input.as_ptr(), output.as_mut_ptr())
            }
            Buffers::InPlace(buffer) => {
                let count = seat.divide("buffer", buffer.len() >> shift, seat.larger_blocks())?;
                let (start, (input_at, output_at)) = (buffer.as_mut_ptr(), seat.in_place_starts(count << shift));
                (count, start.wrapping_add(input_at).cast_const(), start.wrapping_add(output_at))
            }
        };

        // Without a reduction there are only copies, which no operator may touch.
        let op = if seat.kind.reduces() { op } else { Op::Sum };
        let signature = self.signature(dtype, op, Some(count));
        let band = self.routine.band_for(Bytes(((count << shift) * seat.larger_blocks()) as u64));
        band.cut(count);
        let (program, passes) = (band.programs.get(in_place), band.tiling.passes(band.longest << shift));
        let mut layout = EqualBlocks { input, output, count, shift, edges: &band.edges };
        self.walker.transport.begin(signature);
        // SAFETY: the signature settles the band and its passes. The buffers are borrowed for the whole call, hold
        // `count` elements for each of the seat's blocks, and alias as the program was told.
        #[allow(unsafe_code)]
        unsafe {
            self.walker.walk(program, passes, Kernel::new(dtype, op), &mut layout)?;
        }
        self.walker.transport.end()
    }
}

struct EqualBlocks<'a> {
    input: *const u8,
    output: *mut u8,
    count: usize,
    /// From elements to bytes.
    shift: u32,
    edges: &'a [usize],
}

impl EqualBlocks<'_> {
    fn offset(&self, block: u32, piece: u32) -> usize {
        (block as usize * self.count + self.edges[piece as usize]) << self.shift
    }
}

impl Layout for EqualBlocks<'_> {
    fn length(&self, _index: usize, fold: &Fold) -> usize {
        (self.edges[fold.piece as usize + 1] - self.edges[fold.piece as usize]) << self.shift
    }

    fn input(&self, block: u32, piece: u32) -> *const u8 {
        self.input.wrapping_add(self.offset(block, piece))
    }

    fn output(&self, block: u32, piece: u32) -> *mut u8 {
        self.output.wrapping_add(self.offset(block, piece))
    }
}
