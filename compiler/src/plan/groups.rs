//! The subgroups that run one phase at once, with all that the gate needs to know of them.

use std::rc::Rc;

use kanga_ir::{Kind, Order, Rank, units::Bytes};
use rustc_hash::FxHashMap;

use crate::{
    Algorithm, Rdh,
    algorithms::spec::Construction,
    machine::Machine,
    outline::{Subgroup, Subgroups},
    reach::{Reach, Widest},
    shape::Shape,
};

pub struct ConcurrentGroups {
    pub subgroups: Rc<Subgroups>,
    /// Thousands of groups mostly have one or two shapes between them. The widest comes first.
    pub classes: Vec<Class>,
    /// It is that of the widest group.
    pub reach: Reach,
}

/// The groups that have one shape and one divisor.
pub struct Class {
    pub shape: Shape,
    pub divisor: u64,
    count: usize,
    first_group: usize,
}

impl ConcurrentGroups {
    /// If the subgroups are a stage, `whole` is the reach of the collective's own groups.
    pub fn new(
        machine: &mut Machine,
        subgroups: Subgroups,
        order: Order,
        whole: Option<&Reach>,
    ) -> Self {
        let classes = classes(machine, &subgroups.groups);
        let chips = classes.iter().map(|class| class.shape.chips);
        let widest = Widest {
            index: classes[0].first_group,
            shape: &classes[0].shape,
            fewest_chips: chips.min().unwrap_or(1),
        };
        let reach = Reach::new(machine, &subgroups, widest, order, whole);
        ConcurrentGroups {
            subgroups: Rc::new(subgroups),
            classes,
            reach,
        }
    }

    /// Where no limit on size will be asked for, any `reach` will do, and giving one saves work.
    pub fn with_reach(machine: &mut Machine, subgroups: Subgroups, reach: Reach) -> Self {
        ConcurrentGroups {
            classes: classes(machine, &subgroups.groups),
            subgroups: Rc::new(subgroups),
            reach,
        }
    }

    pub fn groups(&self) -> &[Subgroup] {
        &self.subgroups.groups
    }

    pub fn widest(&self) -> &Shape {
        &self.classes[0].shape
    }

    pub fn index_of_widest(&self) -> usize {
        self.classes[0].first_group
    }

    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.classes.iter().map(|class| &class.shape)
    }

    /// Returns each shape with the size that its groups work on.
    pub fn shapes_at(&self, size: Bytes) -> Vec<(&Shape, Bytes)> {
        let classes = self.classes.iter();
        classes
            .map(|class| (&class.shape, Bytes(size.0.div_ceil(class.divisor))))
            .collect()
    }

    pub fn member_count(&self) -> usize {
        let classes = self.classes.iter();
        classes.map(|class| class.count * class.shape.ranks).sum()
    }

    /// No schedule of one slice has fewer sources than this.
    pub fn fewest_sources(&self, algorithm: Algorithm, kind: Kind, rdh: Rdh) -> f64 {
        if self.subgroups.is_handover() {
            return 0.0;
        }
        let of_group = |shape: &Shape| match &algorithm.spec().construction {
            Construction::Composed(composition) => (composition.fewest_sources)(shape, kind, rdh),
            // Every member gives or gets something.
            _ => shape.ranks as f64,
        };
        let of_class = |class: &Class| class.count as f64 * of_group(&class.shape);
        self.classes.iter().map(of_class).sum()
    }
}

fn classes(machine: &mut Machine, groups: &[Subgroup]) -> Vec<Class> {
    let mut classes: Vec<Class> = vec![];
    let mut class_indices = FxHashMap::default();
    for (first_group, group) in groups.iter().enumerate() {
        let shape = Shape::new(machine, group);
        // One pair without a route is reason enough, so it does not matter which pair it is.
        let unrouted = shape.unrouted.map(|_| (Rank(0), Rank(0)));
        let key = (Shape { unrouted, ..shape }, group.divisor);
        let index = *class_indices.entry(key).or_insert(classes.len());
        if index == classes.len() {
            classes.push(Class {
                shape,
                divisor: group.divisor,
                count: 0,
                first_group,
            });
        }
        classes[index].count += 1;
    }
    classes.sort_by_key(|class| std::cmp::Reverse((class.shape.nodes, class.shape.ranks)));
    classes
}
