#include "runtime/metered_backend.h"

#include "runtime/work.h"

namespace onnxopt::runtime {
namespace {

class MeteredBackend : public Backend {
 public:
  MeteredBackend(std::unique_ptr<Backend> inner, Engine& engine)
      : inner_(std::move(inner)), engine_(engine) {}

  absl::StatusOr<std::shared_ptr<void>> Allocate(DataType type, std::span<const int64_t> shape) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Allocate(type, shape)));
    return inner_->Allocate(type, shape);
  }

  absl::StatusOr<Tensor> ReadOnHost(const Tensor& tensor) override { return inner_->ReadOnHost(tensor); }

  absl::Status Copy(const View& from, void* out, std::span<const int64_t> out_strides) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Copy(from, out_strides)));
    ABSL_RETURN_IF_ERROR(ChargeStrings(from, ElementCount(from.shape)));
    return inner_->Copy(from, out, out_strides);
  }

  absl::Status Convert(const View& from, DataType to, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Convert(from, to)));
    return inner_->Convert(from, to, out);
  }

  absl::Status Map(MapOp op, const View& a, const View* b, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Map(op, a, b)));
    return inner_->Map(op, a, b, out);
  }

  absl::Status Select(const View& condition, const View& a, const View& b, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Select(condition, a, b)));
    for (const View* side : {&a, &b}) ABSL_RETURN_IF_ERROR(ChargeStrings(*side, ElementCount(a.shape)));
    return inner_->Select(condition, a, b, out);
  }

  absl::Status Reduce(MapOp op, const View& x, int kept, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Fold(x, x, kept)));
    return inner_->Reduce(op, x, kept, out);
  }

  absl::Status Contract(const View& a, const View& b, int kept, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Fold(a, b, kept)));
    return inner_->Contract(a, b, kept, out);
  }

  absl::Status Accumulate(MapOp op, const View& x, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Accumulate(x)));
    return inner_->Accumulate(op, x, out);
  }

  absl::Status MatMul(const View& a, const View& b, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::MatMul(a, b)));
    return inner_->MatMul(a, b, out);
  }

  absl::Status Gather(const View& data, const View& rows, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Gather(data, rows)));
    ABSL_RETURN_IF_ERROR(ChargeStrings(data, data.shape[0] * ElementCount(rows.shape) * data.shape[2]));
    return inner_->Gather(data, rows, out);
  }

  absl::Status Scatter(const View& updates, const View& rows, std::optional<MapOp> op, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::Scatter(updates, op.has_value())));
    ABSL_RETURN_IF_ERROR(ChargeStrings(updates, ElementCount(updates.shape)));
    return inner_->Scatter(updates, rows, op, out);
  }

  absl::Status NonZero(const View& flags, int64_t count, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(work::NonZero(flags, count)));
    return inner_->NonZero(flags, count, out);
  }

 private:
  absl::Status Charge(double amount) {
    engine_.Charge(amount);
    return engine_.status();
  }

  // For `count` copies of the view's strings, whose characters take time and memory beside the tensor's own.
  absl::Status ChargeStrings(const View& view, int64_t count) {
    if (view.type != DataType::kString) return absl::OkStatus();
    engine_.Admit(DataType::kUint8, {{count, work::MeanStringLength(view)}});
    return Charge(work::kPerString * static_cast<double>(count));
  }

  std::unique_ptr<Backend> inner_;
  Engine& engine_;
};

}  // namespace

std::unique_ptr<Backend> Metered(std::unique_ptr<Backend> backend, Engine& engine) {
  return std::make_unique<MeteredBackend>(std::move(backend), engine);
}

}  // namespace onnxopt::runtime
