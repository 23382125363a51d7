#pragma once

#include <initializer_list>

#include "dense/team.cuh"
#include "dense/unit.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// Unsplit units take one launch. Split ones take two, with each part's state stored in between.
enum class Phase : std::uint8_t { Whole, FoldParts, WriteParts };

/// A state as it lies in global memory, where whole packs move it. It has no padding, since nvcc
/// would load that without having stored it, which compute-sanitizer's initcheck reports.
template <class State, int kSpare = sizeof(State) <= 8 ? 0 : -sizeof(State) % kPackBytes>
struct alignas(kPackBytes) Partial {
  State state;
  std::uint32_t unused[kSpare / 4]{};
};

template <class State>
struct alignas(smaller<std::size_t>(sizeof(State), kPackBytes)) Partial<State, 0> {
  State state;
};

/// Runs a program over every slice. A unit of one round stays in registers, and is read once.
template <class Program, Shape kShape>
struct Sweep : KernelShape {
  using ThreadShare = Unit<Program, kShape>;
  using Round = typename ThreadShare::Round;
  using State = typename Program::State;
  using Givens = typename Program::Givens;
  static constexpr int kSlices = ThreadShare::kSlices;
  static constexpr bool kAcross = ThreadShare::kAcross;
  static constexpr bool kIsShort = kShape == Shape::ShortRows;
  static constexpr bool kFolds = Program::kInputs > 0;
  static constexpr std::size_t kSharedBytes =
      kFolds && !kIsShort ? sizeof(State) * kSlices * kBlock : 0;

  /// Short rows give a thread one pack of each input, which is too little to have in flight. So
  /// with a single input, a block loads two tiles at once.
  static constexpr int kTilesAtOnce = kIsShort && Program::kInputs == 1 ? 2 : 1;

  /// The most resident blocks that leave each thread enough registers for the packs and states of a
  /// round. Those can take about half of its registers.
  static constexpr int resident_blocks() {
    if (kIsShort) return Program::kInputs <= 2 ? 4 : 3;
    return sizeof(Round) + kSlices * sizeof(State) > 256 || Program::kNeedsAllRegisters ? 1 : 2;
  }
  static constexpr int kResidentBlocks = resident_blocks();

  constexpr std::int64_t jobs() const { return divide_up(plan.tiles, kTilesAtOnce) * parts; }

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t job = blockIdx.x; job < jobs(); job += gridDim.x) {
      Round round{};
      if constexpr (kIsShort) {
        Round next{};
        if constexpr (kFolds) share_of(job * kTilesAtOnce).load(0, round);
        if constexpr (kTilesAtOnce > 1) share_of(job * kTilesAtOnce + 1).load(0, next);
        ASSAY_NO_UNROLL
        for (int i = 0; i < kTilesAtOnce && job * kTilesAtOnce + i < plan.tiles; ++i, round = next)
          run(job * kTilesAtOnce + i, 0, round);
      } else {
        // Neighbouring blocks take neighbouring memory.
        std::int64_t tile = job;
        std::int64_t part = 0;
        if (parts > 1) {
          tile = kAcross ? job % plan.tiles : job / parts;
          part = kAcross ? job / plan.tiles : job % parts;
        }
        run(tile, part, round);
      }
    }
  }

  Program program;
  SweepPlan plan;
  typename ThreadShare::Operands operands;
  bool writes_per_slice;
  Phase phase;
  std::int64_t parts;
  std::int64_t rounds_per_part;
  Partial<State>* partials;

 private:
  ASSAY_DEVICE Partial<State>* partial(std::int64_t unit, std::int64_t part, int slice) const {
    return partials +
           (kAcross ? (part * kSlices + slice) * plan.units + unit : unit * plan.parts + part);
  }

  ASSAY_DEVICE int unit_bits() const { return kBlockBits - plan.team_bits; }

  ASSAY_DEVICE BlockTeam own_team() const {
    return kAcross ? BlockTeam{unit_bits(), kBlockBits} : BlockTeam{0, plan.team_bits};
  }

  ASSAY_DEVICE int own_member() const {
    return thread_number() >> own_team().low_bit & ((1 << plan.team_bits) - 1);
  }

  ASSAY_DEVICE std::int64_t own_unit(std::int64_t tile) const {
    const int thread = thread_number();
    return (tile << unit_bits()) +
           (kAcross ? thread & ((1 << unit_bits()) - 1) : thread >> plan.team_bits);
  }

  ASSAY_DEVICE ThreadShare share_of(std::int64_t tile) const {
    return {program, plan, operands, own_unit(tile), own_member()};
  }

  /// For short rows, `round` is already loaded.
  ASSAY_DEVICE void run(std::int64_t tile, std::int64_t part, Round& round) const {
    const int member = own_member();
    const std::int64_t unit = own_unit(tile);
    const ThreadShare share = share_of(tile);

    Givens givens[kSlices]{};
    share.load_givens(givens);
    State states[kSlices];
    ASSAY_UNROLL
    for (State& state : states) state = program.identity();

    const std::int64_t begin = kIsShort ? 0 : part * rounds_per_part;
    const std::int64_t end = kIsShort ? 1 : smaller(begin + rounds_per_part, plan.rounds);
    if constexpr (kFolds) {
      if (!kIsShort && phase == Phase::WriteParts) {
        merge_partials(unit, member, states);
      } else {
        ASSAY_NO_UNROLL
        for (std::int64_t number = begin; number < end; ++number) {
          if (!kIsShort) share.load(number, round);
          ASSAY_UNROLL
          for (int s = 0; s < kSlices; ++s) {
            const State state = program.fold(ThreadShare::terms(round, s), givens[s]);
            states[s] = number == begin ? state : program.merge(states[s], state);
          }
        }
      }
      own_team().merge(program, states);
      if (!kIsShort && phase == Phase::FoldParts) {
        ASSAY_UNROLL
        for (int s = 0; s < kSlices; ++s) {
          store_if(member == 0 && unit < plan.units, partial(unit, part, s), {states[s]});
        }
        return;
      }
    }

    decltype(program.finish(states[0], givens[0], 0)) results[kSlices];
    ASSAY_UNROLL
    for (int s = 0; s < kSlices; ++s)
      results[s] = program.finish(states[s], givens[s], plan.slice_length);
    write(share, begin, end, round, results);
  }

  ASSAY_DEVICE void merge_partials(std::int64_t unit, int member, State (&states)[kSlices]) const {
    if (unit >= plan.units) return;
    const int team = 1 << plan.team_bits;
    ASSAY_NO_UNROLL
    for (std::int64_t part = member; part < plan.parts;) {
      State chains[kSlices];
      ASSAY_UNROLL
      for (State& chain : chains) chain = program.identity();
      ASSAY_NO_UNROLL
      for (int link = 0; link < 2 * kLongestChain && part < plan.parts; ++link, part += team) {
        ASSAY_UNROLL
        for (int s = 0; s < kSlices; ++s)
          chains[s] = program.merge(chains[s], load(partial(unit, part, s)).state);
      }
      ASSAY_UNROLL
      for (int s = 0; s < kSlices; ++s) states[s] = program.merge(states[s], chains[s]);
    }
  }

  template <class Result>
  ASSAY_DEVICE void write(const ThreadShare& share, std::int64_t begin, std::int64_t end,
                          Round& round, const Result (&results)[kSlices]) const {
    if constexpr (!Program::kMaps) {
      if (writes_per_slice) return share.store_per_slice(results);
    }
    // Backwards: the last round is still in registers, and those before it most likely in L2.
    ASSAY_NO_UNROLL
    for (std::int64_t number = end - 1; number >= begin; --number) {
      if constexpr (Program::kMaps) {
        if (!kIsShort && (number < end - 1 || phase == Phase::WriteParts))
          share.load(number, round);
        share.store(number, [&](int p, int i, int slice) {
          return program.map(results[slice], ThreadShare::values(round, p, i));
        });
      } else {
        share.store(number, [&](int, int, int slice) { return results[slice]; });
      }
    }
  }
};

template <Shape kShape, class Program>
void launch_sweep(Queue& queue, const Program& program, const SweepPlan& plan,
                  const DenseProblem& problem) {
  using Kernel = Sweep<Program, kShape>;
  Kernel kernel{{}, program, plan, {}, problem.operands[Program::kInputs].per_slice};
  std::ranges::transform(problem.operands, kernel.operands.at, &DenseOperand::address);
  const auto launch = [&](Phase phase, std::int64_t parts) {
    kernel.phase = phase;
    kernel.parts = parts;
    kernel.rounds_per_part = divide_up(plan.rounds, parts);
    launch_jobs(queue, kernel, kernel.jobs());
  };
  if (plan.parts == 1 || !Kernel::kFolds) return launch(Phase::Whole, plan.parts);
  kernel.partials =
      allocate<Partial<typename Kernel::State>>(queue, plan.units * Kernel::kSlices * plan.parts);
  launch(Phase::FoldParts, plan.parts);
  launch(Phase::WriteParts, kernel.writes_per_slice ? 1 : plan.writing_parts);
}

struct SweepOperands {
  std::initializer_list<const TensorView*> inputs;
  const OutputView& output;
  bool output_is_per_slice = false;
  std::initializer_list<const TensorView*> givens;
};

template <class Program>
void sweep(Queue& queue, const Program& program, DimMask dims, const SweepOperands& views) {
  if (views.output.numel() == 0) return;
  const TensorView output = views.output;
  std::vector<DenseOperand> operands;
  for (const TensorView* view : views.inputs) operands.push_back({view, queue.input(*view)});
  operands.push_back({&output, queue.output(views.output), views.output_is_per_slice});
  for (const TensorView* view : views.givens) operands.push_back({view, queue.input(*view), true});

  const DenseProblem problem{operands, dims, Program::Data::kWidth > 1, queue.processors(),
                             sizeof(Partial<typename Program::State>)};
  const SweepPlan plan = make_plan(problem);
  switch (plan.shape) {
    case Shape::ShortRows: return launch_sweep<Shape::ShortRows>(queue, program, plan, problem);
    case Shape::Rows: return launch_sweep<Shape::Rows>(queue, program, plan, problem);
    case Shape::Columns: return launch_sweep<Shape::Columns>(queue, program, plan, problem);
  }
}

/// The same for `Program<Format>{options...}`, in the format of the output.
template <template <class> class Program, class... Options>
void sweep_floats(Queue& queue, DimMask dims, const SweepOperands& views, Options... options) {
  with_format(views.output.dtype, [&]<class Format>(Format) {
    sweep(queue, Program<Format>(options...), dims, views);
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
