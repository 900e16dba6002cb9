// Operators that cut, join, pad and pick.
#include <numeric>

#include "graph/inference/rule.h"
#include "graph/node_arguments.h"
#include "graph/numbers.h"

namespace onnxopt::inference {
namespace {

// Brings the sizes off the axis together. Runtimes skip a part that has no length without looking at its
// other sizes, so only parts that have some must agree. `joined` has a length wherever one of its parts has.
absl::Status Join(Context& c, Shape& joined, const Shape& part, int axis) {
  const auto is_empty_across = [&](const Shape& shape) { return shape[axis] != 0 && Product(shape) == 0; };
  if (is_empty_across(joined) || is_empty_across(part)) {
    if (!is_empty_across(part)) joined = part;
    return absl::OkStatus();
  }
  const bool has_length = joined[axis].lower_bound() > 0, is_skipped = joined[axis] == 0 || part[axis] == 0;
  for (int other = 0; other < std::ssize(part); ++other) {
    if (other == axis) continue;
    Dim& size = joined[other];
    const bool are_static = size.is_constant() && part[other].is_constant();
    if ((has_length && part[axis].lower_bound() > 0) || (are_static && !is_skipped)) {
      ABSL_ASSIGN_OR_RETURN(size, c.Unify(size, part[other]));
    } else {
      c.Record(Constraint::Kind::kEqual, size, part[other]);
      if (!has_length) size = IfZero(part[axis], size, part[other]);
    }
  }
  joined[axis] = c.AddSizes(joined[axis], part[axis]);
  return absl::OkStatus();
}

// There may be more of them than inference follows.
Shape SplitSizes(Context& c) {
  if (std::optional<Shape> followed = c.ContentsOrUnknown(1)) return *std::move(followed);
  if (const Weight* list = c.node.input(1)->constant(); list && list->size() == std::ssize(c.outputs)) {
    const absl::StatusOr<Tensor> tensor = list->Load();
    if (const absl::StatusOr<Ints> sizes = tensor.ok() ? ToInts(*tensor) : tensor.status(); sizes.ok())
      return DimsOf(*sizes);
  }
  return c.UnknownShape(c.outputs.size());
}

// One more than the largest index, where the indices are positions from a Range.
std::optional<Dim> PositionLimit(const Value* indices) {
  constexpr int kMaxSteps = 24;
  Dim offset = 0;
  for (int step = 0; step < kMaxSteps && indices && indices->producer(); ++step) {
    const Node& node = *indices->producer();
    const auto* second =
        node.input(1) && node.input(1)->type.contents ? &*node.input(1)->type.contents : nullptr;
    const bool scalar_second = second && second->size() == 1;
    if (node.Is("Range") && scalar_second && KnownInts(node.input(2)) == Ints{1})
      return (*second)[0] + offset;
    if (node.Is("Add") && scalar_second) {
      offset = offset + (*second)[0];
    } else if (!HasTrait(node, kReshapes | kRepeats | kCasts) && !node.Is("Identity")) {
      break;
    }
    indices = node.input(0);
  }
  return std::nullopt;
}

}  // namespace

absl::Status Concat(Context& c) {
  const int count = static_cast<int>(c.node.inputs().size());
  std::optional<Shape>& shape = c.out().shape;
  int axis = 0;
  Dim length = 0;
  for (int i = 0; i < count; ++i) {
    if (c.out().element == DataType::kUndefined) c.out().element = c.in(i).element;
    const Shape* part = c.shape(i);
    if (!part) {
      length = c.AddSizes(length, c.UnknownSize());
      continue;
    }
    const bool is_first = !shape;
    if (is_first) shape = *part;
    if (part->size() != shape->size())
      return Invalid("cannot join ", ToString(*shape), " and ", ToString(*part));
    ABSL_ASSIGN_OR_RETURN(axis, NormalizeAxis(c.node.attributes.Int("axis"), part->size()));
    length = c.AddSizes(length, (*part)[axis]);
    if (is_first) continue;
    ABSL_RETURN_IF_ERROR(Join(c, *shape, *part, axis));
  }
  if (!shape) return absl::OkStatus();
  (*shape)[axis] = length;
  c.SetContents(c.out(), [&](Ints index) -> std::optional<Dim> {
    for (int i = 0; i < count; ++i) {
      const int64_t size = (*c.shape(i))[axis].constant().value_or(0);
      if (index[axis] < size) return ElementAt(c.in(i), index);
      index[axis] -= size;
    }
    return std::nullopt;
  });
  return absl::OkStatus();
}

absl::Status Split(Context& c) {
  if (!c.shape(0)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.node.attributes.Int("axis"), c.shape(0)->size()));
  const Dim& whole = (*c.shape(0))[axis];
  const int64_t count = std::ssize(c.outputs);
  Shape sizes = DimsOf(c.node.attributes.IntList("split"));
  if (c.node.input(1)) sizes = SplitSizes(c);
  if (sizes.empty()) {
    const bool uneven = c.node.attributes.Has("num_outputs");
    sizes.assign(count, FloorDiv(whole + (uneven ? count - 1 : 0), count));
    if (uneven) sizes.back() = Max(whole - sizes[0] * (count - 1), 0);
  }
  if (std::ssize(sizes) != count)
    return Invalid("there are ", sizes.size(), " sizes for ", count, " outputs");
  Dim start = 0;
  for (int64_t i = 0; i < count; ++i) {
    Type& part = c.outputs[i];
    part.shape = *c.shape(0);
    (*part.shape)[axis] = c.SizeFrom(sizes[i]);
    c.SetContents(part, [&](Ints index) {
      index[axis] += start.constant().value_or(0);
      return start.is_constant() ? ElementAt(c.in(0), index) : std::nullopt;
    });
    start = c.AddSizes(start, (*part.shape)[axis]);
  }
  return c.Unify(start, whole).status();
}

absl::Status Slice(Context& c) {
  if (!c.shape(0)) return absl::OkStatus();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  const std::optional<std::vector<SliceRange>> ranges = SliceRangesOf(c.node);
  if (!ranges) {
    const absl::StatusOr<Ints> axes =
        NormalizeAxes(IntsArgument(c.node, "axes", 3).value_or(Ints()), shape.size());
    if (!axes.ok() || axes->empty()) shape = c.UnknownShape(shape.size());
    for (int64_t axis : axes.value_or(Ints())) shape[axis] = c.UnknownSize();
    return absl::OkStatus();
  }
  std::vector<std::optional<int64_t>> firsts;
  for (const SliceRange& range : *ranges) {
    const auto resolved = range.Resolve(shape[range.axis]);
    shape[range.axis] = resolved ? resolved->second : c.UnknownSize();
    firsts.push_back(resolved ? resolved->first.constant() : std::nullopt);
  }
  c.SetContents(c.out(), [&](Ints index) -> std::optional<Dim> {
    for (size_t i = 0; i < ranges->size(); ++i) {
      if (!firsts[i]) return std::nullopt;
      index[(*ranges)[i].axis] = *firsts[i] + index[(*ranges)[i].axis] * (*ranges)[i].step;
    }
    return ElementAt(c.in(0), index);
  });
  return absl::OkStatus();
}

absl::Status Gather(Context& c) {
  if (!c.shape(0) || !c.shape(1)) return absl::OkStatus();
  const Shape &data = *c.shape(0), &indices = *c.shape(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.node.attributes.Int("axis"), data.size()));
  Shape& shape = c.out().shape.emplace(data);
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());

  if (const std::optional<Dim> limit = PositionLimit(c.node.input(1)))
    c.Record(Constraint::Kind::kAtMost, *limit, data[axis]);
  for (int64_t index : KnownInts(c.node.input(1)).value_or(Ints())) {
    c.Demand(Constraint::Kind::kAtMost, index < 0 ? 0 - Dim(index) : Dim(index) + 1, data[axis]);
  }
  c.SetContents(c.out(), [&](Ints index) -> std::optional<Dim> {
    const auto first = index.begin() + axis, last = first + std::ssize(indices);
    const std::optional<Dim> picked = ElementAt(c.in(1), Ints(first, last));
    if (!picked || !picked->is_constant() || !data[axis].is_constant()) return std::nullopt;
    const int64_t size = *data[axis].constant(), position = *picked->constant();
    if (position < -size || position >= size) return std::nullopt;
    index.insert(index.erase(first, last), position < 0 ? position + size : position);
    return ElementAt(c.in(0), index);
  });
  return absl::OkStatus();
}

// Records how long the axes must be that are indexed by positions. libonnx's rule gives the shape.
absl::Status GatherNd(Context& c) {
  const Node* join = c.node.input(1) ? c.node.input(1)->producer() : nullptr;
  if (c.shape(0) && join && join->Is("Concat") && c.node.attributes.Int("batch_dims") == 0 && c.shape(1) &&
      !c.shape(1)->empty() && c.shape(1)->back() == std::ssize(join->inputs())) {
    for (size_t axis = 0; axis < std::min(join->inputs().size(), c.shape(0)->size()); ++axis) {
      const std::optional<Dim> limit = PositionLimit(join->input(axis));
      if (limit) c.Record(Constraint::Kind::kAtMost, *limit, (*c.shape(0))[axis]);
    }
  }
  return Unsupported();
}

absl::Status Pad(Context& c) {
  if (!c.shape(0)) return absl::OkStatus();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  const std::optional<Shape> pads =
      c.node.input(1) ? c.ContentsOrUnknown(1) : DimsOf(c.node.attributes.IntList("pads"));
  std::optional<Ints> axes = IntsArgument(c.node, "axes", 3);
  if (axes && axes->empty()) {
    axes->resize(shape.size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (!pads || !axes || pads->size() != 2 * axes->size()) {
    shape = c.UnknownShape(shape.size());
    return absl::OkStatus();
  }
  for (size_t i = 0; i < axes->size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis((*axes)[i], shape.size()));
    const Dim &before = (*pads)[i], &after = (*pads)[i + axes->size()];
    if (c.node.attributes.String("mode") == "reflect")
      c.Record(Constraint::Kind::kAtMost, Max(before, after) + 1, shape[axis]);
    const Dim padded = shape[axis] + before + after;
    const bool opaque = std::ranges::any_of(
        padded.symbols(), [](const Symbol* s) { return s->kind == Symbol::Kind::kInteger; });
    if (padded.lower_bound() < 0) c.Demand(Constraint::Kind::kAtMost, 0, padded);
    shape[axis] = opaque ? c.UnknownSize() : padded;
  }
  return absl::OkStatus();
}

}  // namespace onnxopt::inference
