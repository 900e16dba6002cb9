// The part of onnx_opt._core that only onnx_opt/diagnosis uses.
#include "api/diagnosis.h"

#include "python/conversions.h"

namespace onnxopt::python {

void DefineDiagnosis(nb::module_& module) {
  using Path = std::filesystem::path;
  using Paths = std::vector<Path>;
  module.def("operators_with",
             [](std::string_view trait) { return Call([&] { return OperatorsWithTrait(trait); }); });
  module.def("read_feed", [](const OnnxModel& model, nb::handle feed) {
    const ValueSource source = SourceOf(feed);
    return DictOf(Call([&] { return ReadFeed(model, source); }));
  });
  module.def("publish_reproducer",
             [](const Paths& files, const nb::dict& feed, const Path& feed_file, const Paths& sources) {
               const NamedValues values = std::get<NamedValues>(SourceOf(feed));
               Call([&] { return PublishReproducer(files, values, feed_file, sources); });
             });
}

}  // namespace onnxopt::python
