#include "passes/pass.h"

namespace onnxopt {

// Each is defined in the file of its name.
Pass AbsorbIntoEinsum();
Pass BroadcastImplicitly();
Pass ChooseEinsumLayouts();
Pass ConcatScatters();
Pass DecomposeEinsum();
Pass FoldConstants();
Pass FuseCasts();
Pass FuseConcats();
Pass FusePads();
Pass FuseReductions();
Pass FuseReshapes();
Pass FuseSlices();
Pass FuseTransposes();
Pass InlineBranches();
Pass LiftConstants();
Pass MakeSplits();
Pass MergeConstants();
Pass MergeDuplicates();
Pass MoveReshapes();
Pass MoveTransposes();
Pass OmitOptionals();
Pass RebuildShapes();
Pass RemoveDeadCode();
Pass RemoveNoOps();
Pass ReshapeTransposes();
Pass RuleOutEmpty();
Pass SimplifyElementwise();
Pass SimplifyGathers();
Pass UnpackSequences();

// In weights/ and fusion/.
Pass FoldIntoWeights();
Pass FoldPads();
Pass FuseActivations();
Pass FuseAttention();
Pass FuseGemm();
Pass FuseGroupNorm();
Pass FuseLayerNorm();
Pass FuseRotary();
Pass FuseSoftmax();
Pass MergeScales();
Pass MergeSiblingProducts();
Pass UnflattenProducts();
Pass WidenAttention();

const std::vector<Pass>& AllPasses() {
  static const auto* const kPasses = new std::vector<Pass>{
      RemoveDeadCode(),       //
      RuleOutEmpty(),         //
      LiftConstants(),        //
      RemoveNoOps(),          //
      FoldConstants(),        //
      MergeConstants(),       //
      MergeDuplicates(),      //
      InlineBranches(),       //
      UnpackSequences(),      //
      OmitOptionals(),        //
      RebuildShapes(),        //
      FuseTransposes(),       //
      FuseReshapes(),         //
      FuseCasts(),            //
      FuseSlices(),           //
      FuseConcats(),          //
      FusePads(),             //
      FuseReductions(),       //
      SimplifyGathers(),      //
      ConcatScatters(),       //
      SimplifyElementwise(),  //
      BroadcastImplicitly(),  //
      MoveReshapes(),         //
      MoveTransposes(),       //
      AbsorbIntoEinsum(),     //
      ChooseEinsumLayouts(),  //
      DecomposeEinsum(),      //

      FoldIntoWeights(),       //
      FoldPads(),              //
      MergeScales(),           //
      UnflattenProducts(),     //
      FuseActivations(),       //
      FuseSoftmax(),           //
      FuseLayerNorm(),         //
      FuseGroupNorm(),         //
      FuseGemm(),              //
      FuseRotary(),            //
      FuseAttention(),         //
      WidenAttention(),        //
      MergeSiblingProducts(),  //

      MakeSplits(),         //
      ReshapeTransposes(),  //
  };
  return *kPasses;
}

}  // namespace onnxopt
