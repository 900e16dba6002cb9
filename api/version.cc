#include "onnxopt/onnxopt.h"

namespace onnxopt {

std::string Version() { return ONNXOPT_VERSION; }

}  // namespace onnxopt
