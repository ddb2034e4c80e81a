//! Puts Loop and Scan in the model's terms: a loop that carries its trip's number and its condition before its values.

use super::draft::{Draft, DraftNode, Work};
use super::parser::Parser;
use crate::ensure;
use crate::error::Result;
use crate::model::Action;
use crate::onnx::attributes::Attributes;
use crate::tensor::{DType, TensorType};

impl Parser<'_> {
    fn scalar(&mut self, dtype: DType, value: i64) -> Result<usize> {
        let tensor = self.add_value("")?;
        self.fill(tensor, TensorType::new(dtype, &[])?, value.to_le_bytes()[..dtype.size()].into());
        Ok(tensor)
    }

    /// `inputs` are the most trips, the first condition and the carried values. The body is as ONNX's `Loop` has it.
    /// Gives the last carried values, and then the stacked ones.
    pub(super) fn add_loop(
        &mut self,
        name: &'static str,
        outer: &mut Draft,
        mut body: Draft,
        inputs: &[Option<usize>],
    ) -> Result<Vec<usize>> {
        let carried = inputs.len().saturating_sub(2);
        ensure!(
            body.inputs.len() == carried + 2 && body.outputs.len() > carried,
            InvalidModel,
            "it carries {carried} values, but its body has {} inputs and {} outputs",
            body.inputs.len(),
            body.outputs.len()
        );
        let (trip, one) = (body.inputs[0], self.scalar(DType::I64, 1)?);
        let next_trip = self.add_node(&mut body, "Add", &[], &[trip, one])?;
        body.outputs.insert(0, next_trip);
        let output_count = body.outputs.len();
        let mut captures = Vec::new();
        let body = self.finish_subgraph(body, &mut captures)?;

        let mut test = self.start_subgraph();
        test.inputs = (0..carried + 2).map(|_| self.add_value("")).collect::<Result<_>>()?;
        let (trip, mut holds) = (test.inputs[0], test.inputs[1]);
        if let Some(&Some(most_trips)) = inputs.first() {
            let is_below = self.add_node(&mut test, "Less", &[], &[trip, most_trips])?;
            holds = self.add_node(&mut test, "And", &[], &[is_below, holds])?;
        }
        test.outputs.push(holds);
        let condition = self.finish_subgraph(test, &mut captures)?;

        let first_condition = inputs.get(1).copied().flatten().map_or_else(|| self.scalar(DType::Bool, 1), Ok)?;
        let firsts = [Some(self.scalar(DType::I64, 0)?), Some(first_condition)];
        let outputs = (0..output_count).map(|_| self.add_value(name)).collect::<Result<Vec<_>>>()?;
        outer.push(DraftNode {
            work: Work::Control(name, Action::Loop { condition, body, stacked: output_count - carried - 2 }, captures),
            position: 0,
            inputs: firsts.iter().chain(inputs.iter().skip(2)).copied().collect(),
            outputs: outputs.clone(),
        });
        Ok(outputs[2..].into())
    }

    /// A loop whose body takes a slice of each scanned input. Gives the node's outputs.
    pub(super) fn add_scan(
        &mut self,
        outer: &mut Draft,
        mut body: Draft,
        inputs: &[Option<usize>],
        attributes: &Attributes,
    ) -> Result<Vec<usize>> {
        let scanned = attributes.count("num_scan_inputs")?;
        let fits = scanned <= inputs.len() && body.inputs.len() == inputs.len() && !inputs.contains(&None);
        ensure!(
            fits,
            InvalidModel,
            "it scans {scanned} of {} inputs, and its body takes {}",
            inputs.len(),
            body.inputs.len()
        );
        let carried = inputs.len() - scanned;
        let way = |[axes, directions]: [&str; 2], position: usize| {
            let of = |name: &str| attributes.ints(name).get(position).copied().unwrap_or(0);
            Attributes::of_ints(&[("axis", of(axes)), ("reverse", of(directions))])
        };
        let input_way = |position| way(["scan_input_axes", "scan_input_directions"], position);
        let (trip, holds) = (self.add_value("")?, self.add_value("")?);
        for (position, slice) in body.inputs.split_off(carried).into_iter().enumerate() {
            let operands = vec![inputs[carried + position], Some(trip)];
            body.push(DraftNode::new("ScanSlice", input_way(position), operands, vec![slice]));
        }
        body.inputs = [&[trip, holds], &body.inputs[..]].concat();
        body.outputs.insert(0, holds);
        let length = self.add_value("")?;
        outer.push(DraftNode::new("ScanLength", attributes.clone(), inputs[carried..].into(), vec![length]));
        let mut outputs = self.add_loop("Scan", outer, body, &[&[Some(length), None], &inputs[..carried]].concat())?;
        for (position, output) in outputs.iter_mut().skip(carried).enumerate() {
            let stack = std::mem::replace(output, self.add_value("")?);
            let output_way = way(["scan_output_axes", "scan_output_directions"], position);
            outer.push(DraftNode::new("ScanOutput", output_way, vec![Some(stack)], vec![*output]));
        }
        Ok(outputs)
    }
}
