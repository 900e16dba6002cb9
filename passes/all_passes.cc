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
  };
  return *kPasses;
}

}  // namespace onnxopt
