// The pipeline's phases, and each phase's passes. A phase runs until nothing changes, and the passes of the
// earlier phases take part again once it has changed something. In each round, a node goes to the first rule
// that takes it, and the sweeps follow in their order. Where a pass relies on its place, a comment says so.
#include "passes/pass.h"

namespace onnxopt {

// Each is defined in the file of its name.
Pass AbsorbIntoEinsum();
Pass BroadcastImplicitly();
Pass Canonicalize();
Pass ChooseEinsumLayouts();
Pass ConcatScatters();
Pass DecomposeEinsum();
Pass DropKeyBias();
Pass FoldConstants();
Pass FoldIntoWeights();
Pass FoldPads();
Pass FuseActivations();
Pass FuseAttention();
Pass FuseCasts();
Pass FuseConcats();
Pass FuseGemm();
Pass FuseGroupNorm();
Pass FuseLayerNorm();
Pass FusePads();
Pass FuseReductions();
Pass FuseReshapes();
Pass FuseRotary();
Pass FuseSlices();
Pass FuseSoftmax();
Pass FuseTransposes();
Pass InlineBranches();
Pass LiftConstants();
Pass MakeSplits();
Pass MergeBranches();
Pass MergeConstants();
Pass MergeDuplicates();
Pass MergeLayers();
Pass MergeOperandScales();
Pass MergeScales();
Pass MergeSiblingProducts();
Pass MergeUpsampling();
Pass MovePointwiseLayers();
Pass MoveReshapes();
Pass MoveTransposes();
Pass NarrowLookups();
Pass OmitOptionals();
Pass PushSlices();
Pass RebuildShapes();
Pass RemoveDeadCode();
Pass RemoveNoOps();
Pass ReorderProducts();
Pass ReorderProjections();
Pass ReshapeTransposes();
Pass Respell();
Pass RuleOutEmpty();
Pass ShrinkNanGuards();
Pass SimplifyElementwise();
Pass SimplifyGathers();
Pass SkipRepeats();
Pass UnflattenProducts();
Pass UnpackSequences();
Pass WidenAttention();

namespace {

std::vector<std::vector<Pass>> Phases() {
  return {
      // Simplify.
      {
          RemoveDeadCode(),  // first, since a dead reader makes a value look shared
          RuleOutEmpty(),
          LiftConstants(),
          RemoveNoOps(),     // before folding, which would copy a weight that only passes through
          FoldConstants(),   // before the rules below, so that they see constants
          Canonicalize(),    // before the rules below, which know only the canonical spellings
          MergeConstants(),  // before MergeDuplicates, which compares inputs by identity
          MergeDuplicates(),
          InlineBranches(),
          UnpackSequences(),
          OmitOptionals(),
          RebuildShapes(),
          FuseTransposes(),
          FuseReshapes(),
          FuseCasts(),
          FuseSlices(),
          FuseConcats(),
          FusePads(),
          FuseReductions(),
          SimplifyGathers(),
          ConcatScatters(),
          SimplifyElementwise(),
          BroadcastImplicitly(),
          MoveReshapes(),
          MoveTransposes(),
          FoldIntoWeights(),  // before MergeScales: a scale inside a weight costs nothing
          FoldPads(),
          MergeScales(),
          UnflattenProducts(),
      },
      // Do less work, once the scales are in the weights and nothing reads a value just for its sizes.
      {
          MergeBranches(),
          MergeLayers(),
          MovePointwiseLayers(),
          ReorderProducts(),
          PushSlices(),
          NarrowLookups(),
          DropKeyBias(),
      },
      // Decompose, once the constants and the shapes around each Einsum have been worked out.
      {
          AbsorbIntoEinsum(),
          ChooseEinsumLayouts(),  // before DecomposeEinsum, since it edits equations
          DecomposeEinsum(),
      },
      // Fuse, on the final layouts: a fused operator hides its insides from the earlier passes.
      {
          FuseActivations(),  // before FuseGemm, which would take in a scale that begins an activation
          FuseSoftmax(),
          FuseLayerNorm(),
          FuseGroupNorm(),
          FuseGemm(),
          FuseRotary(),
          FuseAttention(),
          WidenAttention(),
      },
      // Spare work in what no fusion has taken, and no layer could merge with.
      {
          MergeOperandScales(),  // before SkipRepeats, which does not look through a scale
          SkipRepeats(),
          ShrinkNanGuards(),
          ReorderProjections(),
          MergeUpsampling(),
      },
      // Finish. These hide the products, the Slices and the Transposes that the fusions look for.
      {
          MergeSiblingProducts(),
          MakeSplits(),
          ReshapeTransposes(),
      },
      // Respell, for the target and no longer for the other rules.
      {
          Respell(),
      },
  };
}

}  // namespace

const std::vector<Pass>& AllPasses() {
  static const auto* const kPasses = [] {
    auto* passes = new std::vector<Pass>;
    for (int number = 0; std::vector<Pass>& phase : Phases()) {
      for (Pass& pass : phase) passes->emplace_back(std::move(pass)).phase = number;
      ++number;
    }
    return passes;
  }();
  return *kPasses;
}

}  // namespace onnxopt
