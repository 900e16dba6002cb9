#include "passes/pass.h"

namespace onnxopt {

// Each is defined in the file of its name.
Pass AbsorbIntoEinsum();
Pass ChooseEinsumLayouts();
Pass DecomposeEinsum();
Pass FoldConstants();
Pass FuseReshapes();
Pass FuseTransposes();
Pass LiftConstants();
Pass MergeConstants();
Pass MergeDuplicates();
Pass RemoveDeadCode();
Pass RemoveNoOps();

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
      LiftConstants(),        //
      RemoveNoOps(),          //
      FoldConstants(),        //
      MergeConstants(),       //
      MergeDuplicates(),      //
      FuseTransposes(),       //
      FuseReshapes(),         //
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
  };
  return *kPasses;
}

}  // namespace onnxopt
