// An AVL tree with the tensors at its leaves. An edit copies the path from the root to one leaf.
#include "runtime/sequence.h"

namespace onnxopt {

struct Sequence::Branch {
  Tree left, right;  // both null at a leaf
  std::unique_ptr<const Tensor> tensor;
  size_t size = 1;
  int height = 0;

  static Tree Leaf(const Tensor& tensor) {
    return std::make_shared<const Branch>(Branch{.tensor = std::make_unique<const Tensor>(tensor)});
  }

  static Tree Fork(const Tree& left, const Tree& right) {
    return std::make_shared<const Branch>(
        Branch{left, right, nullptr, left->size + right->size, std::max(left->height, right->height) + 1});
  }

  // The heights differ by at most 2, and either tree may be null.
  static Tree Join(const Tree& a, const Tree& b) {
    if (!a || !b) return a ? a : b;
    if (a->height > b->height + 1) {
      if (a->left->height >= a->right->height) return Fork(a->left, Fork(a->right, b));
      return Fork(Fork(a->left, a->right->left), Fork(a->right->right, b));
    }
    if (b->height > a->height + 1) {
      if (b->right->height >= b->left->height) return Fork(Fork(a, b->left), b->right);
      return Fork(Fork(a, b->left->left), Fork(b->left->right, b->right));
    }
    return Fork(a, b);
  }

  static Tree Of(std::span<const Tensor> tensors) {
    if (tensors.size() <= 1) return tensors.empty() ? nullptr : Leaf(tensors[0]);
    return Fork(Of(tensors.first(tensors.size() / 2)), Of(tensors.subspan(tensors.size() / 2)));
  }

  static Tree Insert(const Tree& tree, size_t position, const Tree& leaf) {
    if (!tree || tree->tensor) return position == 0 ? Join(leaf, tree) : Join(tree, leaf);
    if (position < tree->left->size) return Join(Insert(tree->left, position, leaf), tree->right);
    return Join(tree->left, Insert(tree->right, position - tree->left->size, leaf));
  }

  static Tree Erase(const Tree& tree, size_t position) {
    if (tree->tensor) return nullptr;
    if (position < tree->left->size) return Join(Erase(tree->left, position), tree->right);
    return Join(tree->left, Erase(tree->right, position - tree->left->size));
  }

  void AppendTo(std::vector<Tensor>& tensors) const {
    if (tensor) return tensors.push_back(*tensor);
    left->AppendTo(tensors);
    right->AppendTo(tensors);
  }
};

Sequence::Sequence(std::span<const Tensor> tensors) : root_(Branch::Of(tensors)) {}

size_t Sequence::size() const { return root_ ? root_->size : 0; }

const Tensor& Sequence::operator[](size_t position) const {
  const Branch* branch = root_.get();
  while (!branch->tensor) {
    const bool goes_left = position < branch->left->size;
    if (!goes_left) position -= branch->left->size;
    branch = (goes_left ? branch->left : branch->right).get();
  }
  return *branch->tensor;
}

std::vector<Tensor> Sequence::ToVector() const {
  std::vector<Tensor> tensors;
  tensors.reserve(size());
  if (root_) root_->AppendTo(tensors);
  return tensors;
}

Sequence Sequence::Inserted(size_t position, const Tensor& tensor) const {
  return Sequence(Branch::Insert(root_, position, Branch::Leaf(tensor)));
}

Sequence Sequence::Erased(size_t position) const { return Sequence(Branch::Erase(root_, position)); }

}  // namespace onnxopt
