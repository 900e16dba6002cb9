#include "api/diagnosis.h"

#include "api/feeds.h"
#include "api/guard.h"
#include "api/opened_model.h"
#include "graph/io/files/atomic_file.h"
#include "graph/io/files/mapped_file.h"
#include "graph/operator_table.h"

namespace onnxopt {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<std::string>> OperatorsWithTrait(std::string_view trait) {
  static constexpr std::pair<std::string_view, Trait> kTraits[] = {{"absolute_error", kAbsoluteError},
                                                                   {"casts", kCasts},
                                                                   {"may_alias", kMayAlias},
                                                                   {"product", kProduct},
                                                                   {"random", kRandom},
                                                                   {"reads_sizes", kReadsSizes},
                                                                   {"rough", kRough},
                                                                   {"sized_by_data", kSizedByData}};
  for (const auto& [name, bit] : kTraits) {
    if (name != trait) continue;
    const std::vector<std::string_view> operators = OperatorsWith(bit);
    return std::vector<std::string>(operators.begin(), operators.end());
  }
  return Invalid("there is no trait '", trait, "'");
}

absl::StatusOr<NamedValues> ReadFeed(const OnnxModel& model, const ValueSource& feed) {
  return Guarded([&]() -> absl::StatusOr<NamedValues> {
    ABSL_ASSIGN_OR_RETURN(const Model inferred, Inferred(model));
    ABSL_ASSIGN_OR_RETURN(const Feed values, ReadInputs(inferred, feed));
    return ValuesOf(values);
  });
}

absl::Status PublishReproducer(const std::vector<fs::path>& files, const NamedValues& feed,
                               const fs::path& feed_file, const std::vector<fs::path>& sources) {
  return Guarded([&]() -> absl::Status {
    const fs::path folder = feed_file.parent_path();
    Privacy privacy(sources);
    privacy.AddIfPresent(feed_file);
    for (const fs::path& file : files) privacy.AddIfPresent(folder / file.filename());
    std::vector<PendingFile> copies;
    for (const fs::path& file : files) {
      ABSL_ASSIGN_OR_RETURN(const io::SharedBytes bytes, Within(file.string(), io::MapFile(file)));
      ABSL_ASSIGN_OR_RETURN(PendingFile copy, PendingFile::Create(folder / file.filename(), privacy));
      ABSL_RETURN_IF_ERROR(copy.Write(bytes.view));
      ABSL_RETURN_IF_ERROR(copy.Close());
      copies.push_back(std::move(copy));
    }
    ABSL_RETURN_IF_ERROR(SaveFeed(feed, feed_file, privacy));
    for (PendingFile& copy : copies) ABSL_RETURN_IF_ERROR(copy.Publish());
    return absl::OkStatus();
  });
}

}  // namespace onnxopt
